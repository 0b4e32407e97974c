"""A join with no task, which saves over a third of its cost.

It is the two halves of `join_queue` with a callback between them, for a key that the route has
just let in. A join that has more to wait for (an identity, a challenge, CORS) goes by the route.
"""

import time
from functools import partial

from waiting_room.api import join
from waiting_room.capacity.engine import Joined
from waiting_room.errors import Problem
from waiting_room.model.ticket import TicketState
from waiting_room.services import Services
from waiting_room.tenants.tenant import Key
from waiting_room.web.call import Call
from waiting_room.web.fast.exchange import Exchange
from waiting_room.web.parsing import parse_body
from waiting_room.web.replies import Reply, problem_reply

JOIN = join.routes.of(join.join_queue)
KEY_SECONDS = 0.25
"""Adds to the time for which a revoked key still works."""
_NO_BODY = join.JoinRequest()


class FastJoins:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._keys: dict[bytes | None, Key] = {}
        self._keys_lapse_at = 0.0

    def serve(self, exchange: Exchange, call: Call) -> None:
        if time.monotonic() > self._keys_lapse_at:
            self._keys, self._keys_lapse_at = {}, time.monotonic() + KEY_SECONDS
        key = self._keys.get(call.headers.get(b"authorization"))
        try:
            if key and b"origin" not in call.headers:
                body = parse_body(join.JoinRequest, call.body) if call.body else _NO_BODY
                if body.identity_token is None and body.challenge is None:
                    call.caller = key
                    request, answer = join.join_of(call, body), partial(self._answer, exchange)
                    self._services.engine.submit_join(key.tenant_id, call.queue_id, request, answer)
                    return
        except Problem as problem:
            exchange.reply(problem_reply(problem))
        else:
            exchange.reply_later(self._serve_by_route(call, self._keys))

    async def _serve_by_route(self, call: Call, keys: dict[bytes | None, Key]) -> Reply:
        reply = await JOIN.serve(call)
        if reply.status < 300 and (authorization := call.headers.get(b"authorization")):
            keys[authorization] = call.key
        return reply

    def _answer(self, exchange: Exchange, joined: Joined | Problem) -> None:
        try:
            if isinstance(joined, Problem):
                exchange.reply(problem_reply(joined))
            elif isinstance(joined.ticket_state, TicketState):
                exchange.reply(join.reply_of(self._services, joined.is_new, joined.ticket_state))
            else:
                exchange.reply_later(self._reply_from_history(joined))
        except Exception:
            exchange.fail()

    async def _reply_from_history(self, joined: Joined) -> Reply:
        try:
            ticket_state = await self._services.tickets.resolve(joined.ticket_state)
        except Problem as problem:
            return problem_reply(problem)
        return join.reply_of(self._services, joined.is_new, ticket_state)
