"""The facade: the command line and the console import only this package and `model`.

`bench.Workbench` is one open store, and `views` exports the types that it returns.
"""
