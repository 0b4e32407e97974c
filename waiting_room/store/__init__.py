"""Postgres: the truth for tenants, settings and history."""
