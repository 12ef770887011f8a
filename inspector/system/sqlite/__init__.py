"""Safe use of a SQLite database that another program owns."""

MAGIC = b"SQLite format 3\0"
"""Every database begins with this. It is here so that a look at a file imports no `sqlite3`."""
