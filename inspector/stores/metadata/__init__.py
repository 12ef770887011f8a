"""A folder in which each cached file has a small JSON file beside it."""
