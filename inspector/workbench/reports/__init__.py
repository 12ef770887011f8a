"""Puts the results of a check into words and JSON."""
