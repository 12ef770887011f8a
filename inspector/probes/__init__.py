"""Experiments on a store and its writer, made on scratch copies and never on the store itself."""
