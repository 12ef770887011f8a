"""Works out which field of a record holds the key, the hash, the size and the rest."""
