"""The operating system: durable writes, locks, processes, mounts, databases."""
