"""Tenants and their keys: kept in Postgres, and mirrored in Valkey for every request."""

from waiting_room.tenants.registry import Tenants

__all__ = ["Tenants"]
