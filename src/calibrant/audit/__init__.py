"""A study seen from outside: whether it can run, how far it is, and what its numbers rest on."""
