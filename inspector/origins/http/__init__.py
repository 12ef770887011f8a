"""The HTTP(S) origin. Importing its modules imports httpx, which is slow."""
