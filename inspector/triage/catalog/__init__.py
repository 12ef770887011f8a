"""The SQLite file that holds entries and their results. All of its SQL is here."""
