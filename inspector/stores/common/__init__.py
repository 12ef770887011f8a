"""What several kinds of store share."""
