"""Splitting text into sentences and tokens, and turning those into vectors."""
