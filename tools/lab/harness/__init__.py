"""Builds the guests, runs commands in them and reads what comes back."""
