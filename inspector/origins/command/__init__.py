"""A command as an origin: it prints the object whose key it is given."""
