"""The one facade that the console and the command line both call."""
