"""Noticing that a store has lost something, and making the two agree again."""
