"""A visitor to an always-on site, who enters at the gate and joins the line only if refused."""

import time
from contextlib import suppress

import httpx

from tests.faults.run.records import Span
from tests.faults.run.visitor import PATIENCE_SECONDS, Visitor
from waiting_room.model.ids import ticket_id_of


class Guest(Visitor):
    def __init__(self, site_key, *arguments):
        super().__init__(*arguments)
        self._site_key = site_key

    async def _join(self):
        address = f"198.51.100.{self._random.randrange(40)}"
        headers = {"x-waiting-room-key": self._site_key, "x-waiting-room-address": address}
        first_returned = {}
        while True:
            sent = time.time()
            first_returned.setdefault(headers.get("cookie"), sent)
            reply = await self._get(f"/gate/{self._queue_id}", headers)
            if reply and reply.status_code == 401:
                return await super()._join()
            if reply:
                cookie = reply.raise_for_status().headers["set-cookie"].partition(";")[0]
                if ticket_id := reply.headers["x-waiting-room-ticket"]:
                    began = first_returned[headers["cookie"]]
                    self._record.joins[ticket_id] = Span(began, time.time())
                    self._ticket = {"subject": None, "sessionToken": cookie.partition("=")[2]}
                    return self._learn({"id": ticket_id, "status": "admitted"}, sent)
                headers["cookie"] = cookie
                ticket_id = ticket_id_of(self._queue_id, cookie.split(".")[1])
                self._record.holds[ticket_id] = Span(sent, time.time())
                if stats := await self._get(f"/queues/{self._queue_id}/stats", {}):
                    self._record.taken.append(stats.json()["active"] + stats.json()["held"])
            await self._pause(0.6)

    async def _get(self, path, headers):
        """None for a 503 or no reply."""
        with suppress(httpx.TransportError):
            api = self._random.choice(self._apis)
            api.cookies.clear()
            reply = await api.get(path, headers=headers, timeout=PATIENCE_SECONDS)
            return None if reply.status_code == 503 else reply
        return None

    # Someone who entered at the gate has no ticket token.

    async def _poll(self):
        return "ticketToken" in self._ticket and await super()._poll()

    async def _give_up(self, plan):
        await super()._give_up(plan if "ticketToken" in self._ticket or plan == "vanish" else "buy")
