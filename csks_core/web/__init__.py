"""The web app: Gradio tabs, and the routes beside them."""
