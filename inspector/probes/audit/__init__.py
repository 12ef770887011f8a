"""Reads the evidence for how a store gets written."""
