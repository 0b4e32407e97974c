"""Sends the deliveries that the outbox holds, at least once each.

worker.py        one process: its lanes, its wake-ups, and when it retires
lane.py          one channel's lane: claims rows, and shares its room among tenants and destinations
breaker.py       rests the destinations that keep failing
fan_out.py       makes the rows that were too many for the relay
ledger.py, sql/  every statement that a worker runs
*_courier.py     load what a row names, and turn it into a message
fcm.py, apns.py, webhook.py   the channels: send a message, and classify the answer
http2.py         the connection to APNs
settlement.py    acts on that answer
recorder.py      writes the results
trial.py         one push outside the outbox, for `push:test`
"""

from waiting_room.dispatchers.worker import run

__all__ = ["run"]
