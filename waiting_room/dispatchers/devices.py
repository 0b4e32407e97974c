"""A visitor's device, as a request registers it. Its platform's channel checks the token."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from waiting_room.dispatchers.providers import PROVIDERS
from waiting_room.errors import InvalidRequest
from waiting_room.model.fields import Input
from waiting_room.model.ticket import CheckedDevice
from waiting_room.settings import Settings

# Language tags, and what iOS, Android and POSIX make of them: en_US@rg=hrzzzz, sr_RS_#Latn.
_LOCALE = re.compile(r"[A-Za-z]{2,3}([-_]{1,2}#?[A-Za-z0-9]{1,8})*([.@][A-Za-z0-9=;.@-]+)?")
MAX_INSTALLATION_ID_LENGTH = 256
Platform: Any = Literal[*PROVIDERS]
_OWN_FIELDS = [each.device_fields for each in PROVIDERS.values() if each.device_fields]


class Device(*_OWN_FIELDS, Input):  # type: ignore[misc]
    platform: Platform
    token: str = Field(min_length=1, max_length=4096)
    """FCM's registration token, APNs's device token, Web Push's endpoint or an e-mail address."""
    locale: str | None = Field(None, max_length=64)
    """Such as `hr`, `de-AT` or `pt_BR`."""

    @field_validator("locale")
    @classmethod
    def _check_locale(cls, locale: str | None) -> str | None:
        if locale is not None and not _LOCALE.fullmatch(locale):
            raise ValueError("must be a language tag, such as hr or de-AT")
        return locale

    def checked(self, service: Settings, field: str = "token") -> CheckedDevice:
        provider = PROVIDERS[self.platform]
        try:
            for model in _OWN_FIELDS:
                sent = self.model_fields_set & set(model.model_fields)
                if sent and model is not provider.device_fields:
                    raise ValueError(f"takes no {min(sent)} for {self.platform}")
            token = provider.check_device(self, service)
        except ValueError as error:
            raise InvalidRequest((field, str(error))) from None
        is_warned = "turn_near" in provider.pushes
        return CheckedDevice(self.platform, token, self.locale, is_warned, provider.max_tokens)


class InstalledDevice(Device):
    installation_id: str | None = Field(None, min_length=1, max_length=MAX_INSTALLATION_ID_LENGTH)
    """Names the app's installation, so that a new token replaces its old one."""
