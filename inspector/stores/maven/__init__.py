"""A Maven repository on disk."""
