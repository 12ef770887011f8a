"""What bytes say of themselves: hashes, prefixes, formats."""
