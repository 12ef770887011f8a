"""The parts that screens are made of, one to a file."""
