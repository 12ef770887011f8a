"""Reads a store into the catalog, gathers evidence on its entries, and keeps both current."""
