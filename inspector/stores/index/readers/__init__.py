"""One reader for each syntax of index. Each knows where its records lie."""
