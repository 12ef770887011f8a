"""The public names for staging the demo from a script. The code is in `workbench/demo/`."""

from inspector.workbench.demo.incident import running, stage

__all__ = ["running", "stage"]
