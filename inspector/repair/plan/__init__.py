"""Decides what a repair will do. Nothing here changes a store."""
