"""What every request passes before its route: who is asking, signing in, and the limits."""
