"""Stages a real incident in a scratch folder. Nothing here says what the verdicts will be."""

from inspector.demo.incident import running, stage

__all__ = ["running", "stage"]
