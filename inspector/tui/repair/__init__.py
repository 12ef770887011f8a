"""The repair wizard: choose, review, confirm, apply, result."""
