"""Makes and reverses the changes of a plan."""
