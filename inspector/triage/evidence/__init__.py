"""Reads the cached copy, the origin's object and the expected hashes of an entry."""
