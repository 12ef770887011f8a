"""Finds interruption windows in logs, and saves them."""
