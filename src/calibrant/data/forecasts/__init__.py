"""A regression's predictions, from a user's file."""
