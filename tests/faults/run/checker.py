"""Holds what the visitors were told against history, and history against the rules.

The only excuse is a write that Valkey lost before history saw it. History takes a queue's writes in
order, so such a write was made after the last one that history has from before the loss.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

from tests.faults.run.records import ENDED, LIVE

TICK = 0.001
"""History rounds its times down to this."""


class Rule(StrEnum):
    CAPACITY = "never over capacity"
    ORDER = "order kept"
    ONE_PLACE = "one place per subject"
    PLACE_KEPT = "no acknowledged place lost"
    STAYS_ENDED = "no ended session revived"
    DELIVERED = "every webhook delivered"
    HISTORY = "history holds each event once"


@dataclass
class Verdict:
    violations: list[tuple[Rule, str]] = field(default_factory=list)
    lost: set[tuple[str, str]] = field(default_factory=set)
    """The excused writes: `join`, `admission` or `end`, and the ticket."""
    seated_again: set[str] = field(default_factory=set)

    def fail(self, rule, text):
        self.violations.append((rule, text))


def check(queues, losses):
    verdict = Verdict()
    for queue in queues:
        _Line(queue, verdict).replay()
        _check_told(queue, losses, verdict)
        _check_sessions_seen(queue, losses, verdict)
        _check_counts(queue, verdict)
        for refusal in queue.refusals:
            verdict.fail(Rule.PLACE_KEPT, refusal)
    return verdict


class _Line:
    """Plays history from its first event to its last."""

    def __init__(self, queue, verdict):
        self.queue, self.fail = queue, verdict.fail
        self.subjects = {told.ticket_id: told.subject for told in queue.told}
        self.waiting, self.active, self.ended = {}, set(), set()
        self.holders = {}

    def replay(self):
        for event in self.queue.events:
            if event.ticket_id in self.ended:
                self.fail(Rule.STAYS_ENDED, f"{event} follows the ticket's end")
            elif event.kind == "joined":
                self.join(event)
            elif event.kind == "admitted":
                self.admit(event)
            else:
                self.end(event)

    def join(self, event):
        ticket = self.queue.tickets[event.ticket_id]
        if event.ticket_id in self.waiting or event.ticket_id in self.active:
            self.fail(Rule.HISTORY, f"{event} is the ticket's second join")
            return
        self.waiting[event.ticket_id] = (-ticket.priority, ticket.joined_at)
        if ticket.subject in self.holders:
            self.fail(Rule.ONE_PLACE, f"{event} beside {self.holders[ticket.subject]}")
        if ticket.subject:
            self.holders[ticket.subject] = event.ticket_id

    def admit(self, event):
        place = self.waiting.pop(event.ticket_id, None)
        if place is None:
            self.fail(Rule.HISTORY, f"{event} is of a ticket that does not wait")
        elif passed := [other for other, ahead in self.waiting.items() if ahead < place]:
            self.fail(Rule.ORDER, f"{event} passes {passed}")
        self.active.add(event.ticket_id)
        if len(self.active) > self.queue.capacity:
            self.fail(Rule.CAPACITY, f"{event} makes {len(self.active)} sessions")

    def end(self, event):
        ticket_id = event.ticket_id
        place = self.waiting.pop(ticket_id, None)
        if place is None and ticket_id not in self.active:
            self.fail(Rule.HISTORY, f"{event} is of a ticket that never joined")
            return
        self.active.discard(ticket_id)
        self.ended.add(ticket_id)
        self.holders.pop(self.queue.tickets[ticket_id].subject, None)

        if event.reason == "superseded":
            # The subject's other ticket takes over the better place.
            heir = self.holders.get(self.subjects.get(ticket_id))
            if heir is None:
                self.fail(Rule.PLACE_KEPT, f"{event} leaves its subject no ticket")
            elif heir in self.waiting:
                self.waiting[heir] = min(self.waiting[heir], place)
        elif event.kind != "session_expired" and ticket_id in self.subjects:
            gave_up_at = self.queue.gave_up.get(ticket_id, float("inf"))
            if gave_up_at > event.at + TICK:
                self.fail(Rule.PLACE_KEPT, f"{event} while its visitor stayed")


def _check_told(queue, losses, verdict):
    times = [event.at for event in queue.events]
    windows = [
        (max((at for at in times if at < loss.began), default=0), loss.ended) for loss in losses
    ]
    lives = defaultdict(dict)
    for event in queue.events:
        step = event.kind if event.kind in ("joined", "admitted") else ENDED
        lives[event.ticket_id].setdefault(step, event)

    for told in queue.told:
        life = lives[told.ticket_id]
        known = {step: event for step, event in life.items() if event.at <= told.received}
        past = {step for step, event in life.items() if event.at + TICK < told.sent}
        if told.status in LIVE and ENDED in past:
            verdict.fail(Rule.STAYS_ENDED, f"{told} after {life[ENDED]}")
        elif told.status == "waiting" and "admitted" in past:
            verdict.fail(Rule.PLACE_KEPT, f"{told} after {life['admitted']}")

        is_excused = any(start <= told.received and told.sent <= end for start, end in windows)
        for write, rule in _writes_missing(told, known):
            if not is_excused:
                verdict.fail(rule, f"history lacks the {write} of {told}, and nothing was lost")
                continue
            verdict.lost.add((write, told.ticket_id))
            if write == "join" and "joined" in life:
                verdict.seated_again.add(told.ticket_id)


def _writes_missing(told, known):
    if "joined" not in known:
        yield "join", Rule.PLACE_KEPT
    if told.status == "admitted" and "admitted" not in known:
        yield "admission", Rule.CAPACITY
    if told.status not in LIVE and (
        ENDED not in known or told.status not in (ENDED, known[ENDED].kind)
    ):
        yield "end", Rule.STAYS_ENDED


def _check_sessions_seen(queue, losses, verdict):
    """Trusts no history: between two losses, a session was alive from its first yes to its last."""
    starts = sorted(loss.began for loss in losses)
    spans = {}
    for told in queue.told:
        meets_a_loss = any(
            told.sent <= loss.ended and loss.began <= told.received for loss in losses
        )
        if told.status == "admitted" and not meets_a_loss:
            key = (bisect_left(starts, told.sent), told.ticket_id)
            first, last = spans.get(key, (told.received, told.sent))
            spans[key] = (min(first, told.received), max(last, told.sent))

    alive = 0
    certain = [(first, last) for first, last in spans.values() if first < last]
    for at, change in sorted(edge for a, b in certain for edge in ((a, 1), (b, -1))):
        alive += change
        if change > 0 and alive > queue.capacity:
            verdict.fail(Rule.CAPACITY, f"{alive} visitors were inside at {at}")


def _check_counts(queue, verdict):
    recorded = {event.id for event in queue.events}
    if missing := recorded - queue.delivered:
        verdict.fail(Rule.DELIVERED, f"{len(missing)} never came, such as {min(missing)}")
    if unknown := queue.delivered - recorded:
        verdict.fail(Rule.HISTORY, f"{len(unknown)} webhooks have no event, such as {min(unknown)}")
    counts = Counter(event.kind for event in queue.events)
    if counts != +Counter(queue.totals):
        verdict.fail(Rule.HISTORY, f"history counts {dict(counts)}, and Valkey {queue.totals}")
