"""The thesis's figures that need no data. Each function returns a figure and its caption."""
