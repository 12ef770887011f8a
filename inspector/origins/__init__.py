"""Where the true objects live. An origin finds, describes and reads them; it never writes."""
