"""Borg's cache and its repositories."""
