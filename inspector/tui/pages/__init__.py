"""The full screens that open from the main one, one to a file."""
