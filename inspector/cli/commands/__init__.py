"""One file for each command. A file is imported only when its command runs or is listed."""
