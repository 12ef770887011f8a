"""Stores probes in a scratch copy of a store, reads them back, and says why they differ."""
