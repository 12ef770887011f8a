"""Follows a store while it changes."""
