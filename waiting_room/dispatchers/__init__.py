"""Telling people: which event makes which delivery, and sending each at least once."""
