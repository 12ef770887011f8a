"""The facade: the command line and the console import only this package and `model`.

`bench.Workbench` is one open store. The types that the front ends take from the layers below are
exported by `views` (rows and progress), `live` (watching), `plans` and `runs` (repairs). They are
apart so that a command imports only what it uses.
"""
