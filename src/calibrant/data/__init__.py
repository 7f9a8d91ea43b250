"""Data sets and their splits."""

from calibrant.data.containers import Images, Table

__all__ = ["Images", "Table"]
