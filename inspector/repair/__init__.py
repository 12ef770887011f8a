"""Plans a repair, applies it behind a journal, and undoes it."""
