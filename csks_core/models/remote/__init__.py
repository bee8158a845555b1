"""Targets on other servers, which tell only their likeliest tokens."""
