"""Safe use of a SQLite database that another program owns."""
