"""The SQLite file that holds entries and their results. All of its SQL is here.

`writer.Catalog` is the way in. It inherits the queries of `selection`, `totals` and `worklists`.
"""
