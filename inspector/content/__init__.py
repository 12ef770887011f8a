"""Examines bytes: hashes them, compares them, and checks them against their format."""
