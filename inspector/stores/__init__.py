"""One file or folder for each kind of cache. A store describes it, and never writes to it."""
