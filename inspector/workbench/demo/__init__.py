"""Stages a real incident in a scratch folder. Nothing here says what the verdicts will be."""
