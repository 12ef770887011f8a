"""Drops and rewrites the records of an index."""
