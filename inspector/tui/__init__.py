"""The console: a Textual front end to the workbench."""

from inspector.tui.launch import open_console, open_demo

__all__ = ["open_console", "open_demo"]
