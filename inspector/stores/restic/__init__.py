"""restic's cache and its repositories."""
