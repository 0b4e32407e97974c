"""The CSV export: every ticket once, in cells that a spreadsheet leaves as text."""

import csv
import io
import json
from datetime import datetime, timedelta

from waiting_room.history import export
from waiting_room.services import open_services


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


async def test_the_file_holds_each_ticket_as_it_stands(api):
    queue_id = await api.create_queue(mode="operator")
    metadata = {"seat": 'row "A",\nŽ'}
    called = await api.join(queue_id, subject="=1+1", priority=3, metadata=metadata)
    anonymous = await api.join(queue_id)
    await api.post(f"/queues/{queue_id}/call-next", json={"count": 1, "label": "007"})
    await api.post(f"/queues/{queue_id}/close", json={"reason": "@home"})
    await api.events(queue_id, 4)

    reply = await api.get(f"/queues/{queue_id}/tickets.csv")
    assert reply.headers["content-type"] == "text/csv; charset=utf-8"
    assert reply.headers["content-disposition"] == f'attachment; filename="tickets-{queue_id}.csv"'
    assert reply.content.startswith(b"\xef\xbb\xbf")
    first, second = rows_of(reply.text)
    assert (first["id"], first["status"], first["priority"]) == (called["id"], "admitted", "3")
    assert (first["subject"], first["label"]) == ("'=1+1", "'007")
    assert json.loads(first["metadata"]) == metadata
    joined, admitted = (datetime.fromisoformat(first[name]) for name in ("joinedAt", "admittedAt"))
    assert first["waitSeconds"] == str((admitted - joined) // timedelta(seconds=1))
    assert (second["id"], second["reason"], second["subject"]) == (anonymous["id"], "'@home", "")
    assert second["endedAt"] == (await api.all_of(f"/queues/{queue_id}/tickets"))[1]["endedAt"]


async def test_pages_leave_no_gap_between_statuses(deployment, api, monkeypatch):
    queue_id = await api.create_queue(capacity=2)
    ids = [(await api.join(queue_id))["id"] for _ in range(11)]
    for ticket_id in ids[3::2]:
        await api.delete(f"/tickets/{ticket_id}")
    await api.events(queue_id, 11 + 2 + 4)

    monkeypatch.setattr(export, "PAGE_SIZE", 3)
    async with open_services(deployment.settings) as services:
        parts = [p async for p in export.tickets_csv(services.database, api.tenant.id, queue_id)]
    assert [row["id"] for row in rows_of("".join(parts))] == ids
    assert len(parts) == 1 + 4
