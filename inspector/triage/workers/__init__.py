"""Spreads the checking of entries over threads, processes or a cluster."""
