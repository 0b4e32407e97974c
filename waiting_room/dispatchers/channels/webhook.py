"""Webhooks, signed as Standard Webhooks and sent through the guard on tenants' URLs."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from standardwebhooks import Webhook

from waiting_room.cache import Cache
from waiting_room.dispatchers.channel import (
    DELIVERED,
    Channel,
    Outcome,
    Verdict,
    retry_after_seconds,
)
from waiting_room.outbound import Outbound, OutboundError, TargetRefused, system_resolver

REPLY_LIMIT_BYTES = 16 * 1024


@dataclass(frozen=True, slots=True)
class WebhookCall:
    url: str
    secrets: list[str]
    event_id: str
    body: bytes


class WebhookChannel(Channel[WebhookCall]):
    """Has its own connections and one name look-up at a time, so its hanging slows no other."""

    def __init__(self, private_targets: list[str], timeout_seconds: float) -> None:
        super().__init__(timeout_seconds)
        self._new_outbound = partial(
            Outbound, private_targets, Cache(system_resolver, ttl_seconds=1).get
        )
        # A pool for each call under way. A shared one polls all of its connections several times a
        # call, which costs as much as the call itself.
        self._idle: list[Outbound] = []

    async def send(self, message: WebhookCall) -> Outcome:
        outbound = self._idle.pop() if self._idle else self._new_outbound()
        try:
            reply = await outbound.request(
                "POST",
                message.url,
                headers=_signed_headers(message),
                content=message.body,
                deadline_seconds=self.timeout_seconds,
                max_bytes=REPLY_LIMIT_BYTES,
            )
        except TargetRefused as refusal:
            return Outcome(Verdict.REFUSED, f"The URL may not be called: {refusal}.")
        except OutboundError as error:
            return Outcome(Verdict.TRANSIENT, f"No answer from the endpoint: {error}.")
        finally:
            self._idle.append(outbound)
        if 200 <= reply.status < 300:
            return DELIVERED
        answer = f"The endpoint answered {reply.status}."
        if reply.status == 410:
            return Outcome(Verdict.GONE, f"{answer} It is now disabled.")
        if 300 <= reply.status < 400:
            answer += " Redirects are not followed."
        # No other answer is final: a shop answers 404 or 401 while it deploys.
        pause = retry_after_seconds(reply.headers.get("Retry-After"))
        return Outcome(Verdict.TRANSIENT, answer, pause)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()


def _signed_headers(call: WebhookCall) -> dict[str, str]:
    now = datetime.now(UTC).replace(microsecond=0)
    signatures = (Webhook(secret).sign(call.event_id, now, call.body) for secret in call.secrets)
    return {
        "content-type": "application/json",
        "webhook-id": call.event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
