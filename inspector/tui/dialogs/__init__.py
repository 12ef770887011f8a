"""The boxes that open over a screen to ask or tell something, one to a file."""
