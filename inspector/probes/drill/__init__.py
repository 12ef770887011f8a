"""Tests any agent as a black box, by interrupting it and then looking into its cache."""
