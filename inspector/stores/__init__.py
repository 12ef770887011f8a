"""One module per cache format. A store describes; it never hashes, judges or writes."""
