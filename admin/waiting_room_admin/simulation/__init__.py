"""Simulated visitors, and the rehearsal that measures a sale with them. Only the public API."""
