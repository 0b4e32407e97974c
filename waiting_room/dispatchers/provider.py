"""What the file of a push channel declares."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from waiting_room.dispatchers.channel import Channel
from waiting_room.dispatchers.push import Push
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.model.fields import Input, Output, Time
from waiting_room.settings import Settings

APP_PUSHES = frozenset({"admitted", "position_changed", "session_expired", "cancelled", "expired"})


class Credentials(Input):
    @abstractmethod
    def public_part(self) -> dict[str, object]:
        """The fields of the `Account`. They are stored in the clear."""

    async def check(self, service: Settings) -> None:
        """Raises InvalidRequest for what this service's settings forbid."""


class Account(Output):
    updated_at: Time


@dataclass(frozen=True)
class Provider:
    label: str
    """The short name, as in "FCM push"."""
    title: str
    about: str
    credentials: type[Credentials]
    account: type[Account]
    check_device: Callable[[Any, Settings], str]
    """Gives the token to store for a `Device`, with any `device_fields`, or raises ValueError."""
    sender: Callable[[Any, DispatchSettings, Settings], Channel[Push]]
    """Runs in a thread. Every process reads the file, so only this may import a large library."""
    form: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By field, what the console cannot tell from the schema: `label`, `kind`, `accept`, `hint`."""
    stored: type[Credentials] | None = None
    """`credentials` and more fields, whose defaults are made at the first save and then kept."""
    device_fields: type[Input] | None = None
    """Optional fields to add to `Device`."""
    pushes: Collection[str] = APP_PUSHES
    """The types that it sends."""
    leads_to_ticket: bool = False
    """Whether its link opens the ticket in any browser, in place of the tenant's own link."""
    max_tokens: int | None = None
    """How many different tokens one ticket may register in all."""
    concurrency: int = 64
    """The most attempts at a time with one tenant's account, in each lane."""
