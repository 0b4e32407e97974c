"""Checks a deployment, and says how to fix what it finds. It changes nothing."""
