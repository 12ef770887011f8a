"""A plain folder of downloads, with no recorded hashes."""
