"""Who a user is, and what is open to them: accounts, sign-ins, API keys, and limits on collections."""
