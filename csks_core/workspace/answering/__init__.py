"""From a question to a logged reply, with the models and the profile in use."""
