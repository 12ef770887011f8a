"""The commands. A file is imported only when one of its commands runs or is listed."""
