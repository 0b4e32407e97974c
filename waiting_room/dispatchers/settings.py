"""Settings of the dispatchers, each also `WAITING_ROOM_<NAME>` in the environment."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, FilePath, HttpUrl, PositiveFloat, model_validator

from waiting_room.dispatchers.channels import ChannelName
from waiting_room.dispatchers.lanes import Lane
from waiting_room.settings import PREFIX, CommaSeparated, EnvironmentSettings

# Loading a leased batch and recording its results take a part of the lease too.
TIMEOUTS_PER_LEASE = 3


def _origin_only(url: HttpUrl) -> HttpUrl:
    if url.path != "/" or url.query or url.username:
        raise ValueError("must be a scheme, a host and a port, and nothing else")
    return url


def _https_only(url: HttpUrl) -> HttpUrl:
    if url.scheme != "https":
        raise ValueError("must start with https://, since APNs speaks HTTP/2 over TLS")
    return url


Origin = Annotated[HttpUrl, AfterValidator(_origin_only)]
Delays = Annotated[CommaSeparated[PositiveFloat], Field(min_length=1)]


class DispatchSettings(EnvironmentSettings):
    fcm_url: Origin = HttpUrl("https://fcm.googleapis.com")
    fcm_token_url: HttpUrl = HttpUrl("https://oauth2.googleapis.com/token")
    apns_url: Annotated[Origin, AfterValidator(_https_only)] | None = None
    apns_ca_file: FilePath | None = None

    dispatch_channels: CommaSeparated[ChannelName] = Field(list(ChannelName), min_length=1)
    dispatch_lanes: CommaSeparated[Lane] = Field(list(Lane), min_length=1)
    dispatch_max_age_seconds: PositiveFloat = 86_400
    dispatch_max_memory_mib: PositiveFloat = 512
    dispatch_timeout_seconds: PositiveFloat = 10
    dispatch_lease_seconds: PositiveFloat = 30
    dispatch_sweep_seconds: PositiveFloat = 1

    push_retry_seconds: Delays = [1, 3, 10, 30, 60, 300, 900]
    push_max_attempts: int = Field(10, ge=1)
    webhook_retry_seconds: Delays = [2, 4, 8, 15, 30, 60, 300, 900, 1800, 3600]
    webhook_max_attempts: int = Field(34, ge=1)

    @model_validator(mode="after")
    def _attempts_end_within_the_lease(self) -> Self:
        if self.dispatch_lease_seconds < TIMEOUTS_PER_LEASE * self.dispatch_timeout_seconds:
            raise ValueError(
                f"{PREFIX}DISPATCH_LEASE_SECONDS must be at least {TIMEOUTS_PER_LEASE} times "
                f"{PREFIX}DISPATCH_TIMEOUT_SECONDS, or two workers could send one delivery at once"
            )
        return self
