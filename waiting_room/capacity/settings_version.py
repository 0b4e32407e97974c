"""One version of a queue's settings, in the form that the scripts take."""

import hashlib
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from waiting_room.model.queue import QueueSettings
from waiting_room.model.stored import Document, read_stored
from waiting_room.model.times import optional_ms

TRANSLATED_SETTINGS = frozenset(
    (
        "name",
        "externalId",
        "sessionTtlSeconds",
        "maxExtensionSeconds",
        "abandonAfterSeconds",
        "ticketTtlSeconds",
        "accessCacheSeconds",
        "claimTtlSeconds",
        "sessionIdleSeconds",
        "admitPerMinute",
        "maxWaiting",
        "joinPolicy",
        "opensAt",
        "preQueueOpensAt",
        "closesAt",
        "message",
        "allowedOrigins",
        "joinsPerAddressPerMinute",
        "challengeDifficulty",
        "retentionDays",
        "rehearsal",
    )
)
"""Never add to these. Any other setting reaches the scripts under its stored name, so that an
instance which does not know it still passes it on."""


@lru_cache(maxsize=1024)
def read_settings(document: str) -> QueueSettings:
    return read_stored(QueueSettings, document)


class SettingsVersion(NamedTuple):
    tenant_id: str
    queue_id: str
    version: int
    document: Document
    """The settings as they are stored."""
    seed: str
    """For a new draw, if this version needs one."""

    def for_script(self) -> dict[str, Any]:
        return {
            "version": self.version,
            "document": orjson.dumps(self.document).decode(),
            "seed": self.seed,
            "commitment": hashlib.sha256(self.seed.encode()).hexdigest(),
            "rules": self._rules(),
        }

    def _rules(self) -> dict[str, Any]:
        document = self.document
        settings = read_stored(QueueSettings, document)
        return {name: document[name] for name in document.keys() - TRANSLATED_SETTINGS} | {
            "tenant_id": self.tenant_id,
            "session_ms": settings.session_ttl_seconds * 1000,
            "extension_ms": settings.max_extension_seconds * 1000,
            "abandon_ms": settings.abandon_after_seconds * 1000,
            "ticket_ms": settings.ticket_ttl_seconds * 1000,
            "cache_seconds": settings.access_cache_seconds,
            "claim_ms": settings.claim_ttl_seconds and settings.claim_ttl_seconds * 1000,
            "idle_ms": settings.session_idle_seconds and settings.session_idle_seconds * 1000,
            "per_minute": settings.admit_per_minute,
            "most_waiting": settings.max_waiting,
            # As stored: an unknown policy must not be read as the default, which lets anyone in.
            "join_policy": document["joinPolicy"],
            "opens_at": optional_ms(settings.opens_at),
            "prequeue_at": optional_ms(settings.pre_queue_opens_at),
            "closes_at": optional_ms(settings.closes_at),
            "message": settings.message,
            "joins_per_address": settings.joins_per_address_per_minute,
            "difficulty": settings.challenge_difficulty,
        }
