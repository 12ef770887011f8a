"""Find out whether a cache is lying or the data is corrupt, and repair only what is wrong."""

__version__ = "0.1.0"
