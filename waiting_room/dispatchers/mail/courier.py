"""Turns a push into a mail of fixed text, if its recipient may get one."""

from dataclasses import replace
from typing import Any

from waiting_room.dispatchers.channel import Channel, Outcome, Verdict
from waiting_room.dispatchers.ledger import Leased
from waiting_room.dispatchers.mail.limits import count_mail
from waiting_room.dispatchers.mail.stops import Recipient
from waiting_room.dispatchers.push import Push
from waiting_room.dispatchers.push_courier import ENDINGS, News, PushCourier, PushJob
from waiting_room.i18n import translations
from waiting_room.stores.postgres.database import Database
from waiting_room.tenants.hash_key import HashKey

TO_TICKET = "Open your place, on any device. Keep the link to yourself: whoever has it gets in."
TO_QUEUE = "See how the queue stands:"
WHY = "This address was entered on the waiting page. If that was not you, or to stop these mails:"


class MailCourier(PushCourier):
    def __init__(self, database: Database, *parts: Any) -> None:
        super().__init__(*parts)
        self._database = database

    async def _send(self, channel: Channel[Push], row: Leased, job: PushJob, news: News) -> Outcome:
        key = HashKey(self._keyring, row.tenant_id, job.hash_key)
        mailbox = Recipient.of(key, row.tenant_id, job.token)
        if reason := await count_mail(self._database, mailbox, job.ticket_id, row.id):
            return Outcome(Verdict.SKIPPED, reason)
        # The tenant's own texts are written for a lock screen.
        push = self._write(row, job._replace(messages="{}"), news)
        stop_link = f"{self._base_url}/mail/stop/{mailbox.stop_code(key)}"
        translate = translations("push", push.language).gettext
        invitation = translate(TO_QUEUE if news.kind in ENDINGS else TO_TICKET)
        lines = (push.body, "", invitation, push.data["link"], "", translate(WHY), stop_link, "")
        subject, text = f"{push.title} · {job.queue_name}", "\n".join(lines)
        return await channel.attempt(replace(push, title=subject, body=text, stop_link=stop_link))
