"""The catalogue of public data sets, with their downloads."""
