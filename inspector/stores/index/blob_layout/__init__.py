"""Finds cached files that the records of an index do not name."""
