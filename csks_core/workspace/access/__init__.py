"""Who a user is: accounts, sign-ins and API keys."""
