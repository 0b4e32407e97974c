"""A tenant and its keys, as every process sees them."""

from typing import Any, Literal

from pydantic import BaseModel

KeyKind = Literal["api", "publishable", "site"]
KeyRole = Literal["support", "operator", "admin"]
KEY_ROLES: tuple[KeyRole, ...] = ("support", "operator", "admin")
"""Each role may do all that those before it may."""
TIMES_DISABLED = "timesDisabled"
"""The section of a tenant's configuration by which what a disabling ended stays ended."""


class Key(BaseModel):
    id: str
    tenant_id: str
    kind: KeyKind
    role: KeyRole | None

    def may_act_as(self, role: KeyRole) -> bool:
        return self.role is not None and KEY_ROLES.index(self.role) >= KEY_ROLES.index(role)


class Tenant(BaseModel):
    """The document that Valkey mirrors from Postgres."""

    id: str
    name: str
    version: int
    disabled: bool
    keys: dict[str, Key]
    """Those not revoked, by the SHA-256 of their text."""
    publishable_key: str | None
    """The newest one, for the waiting page."""
    config: dict[str, Any]
    """Sections such as `identity` and `branding`, each owned by the module that reads it."""
