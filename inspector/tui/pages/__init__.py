"""The text of the pages that only show something."""
