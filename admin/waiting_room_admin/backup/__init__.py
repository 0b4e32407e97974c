"""Backups hold history alone. The service rebuilds every line from it."""
