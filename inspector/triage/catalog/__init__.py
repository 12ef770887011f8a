"""The SQLite file that holds entries and their results. All of its SQL is here.

`writer.Catalog` is the way in. `database`, `columns` and `conditions` are private to this package.
"""
