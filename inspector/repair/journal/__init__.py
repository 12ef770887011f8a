"""The journal, from which a repair can be resumed or undone."""
