"""Reaching Postgres and Valkey. What is kept in them belongs to each feature."""
