"""Using a saved model on new rows."""
