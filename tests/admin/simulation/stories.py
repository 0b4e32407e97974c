"""Made-up histories, as a rehearsal would have recorded them."""

from datetime import UTC, datetime

from waiting_room_admin.simulation.findings import Analysis
from waiting_room_admin.simulation.plan import USUAL_MIX, Kind, Person
from waiting_room_admin.simulation.rehearsal import Recording, Sample
from waiting_room_admin.simulation.scenario import Scenario, sale_settings
from waiting_room_admin.simulation.visitor import Visitor

USUAL = {"arrival_seconds": 0, "purchase_seconds": 1, "mix": USUAL_MIX}
FAIR = "0 a joined, 0 a admitted, 0 b joined, 0 c joined, 4 a completed, 4 b admitted"


def visitor(ticket_id, kind=Kind.BUYER, **seen):
    one = Visitor(None, "q", Person(ticket_id, kind, 0, 1))
    vars(one).update(seen, _ticket={"id": ticket_id})
    return one


def analyse(story, *visitors, capacities=((1, 0),), pace=1, name="Final"):
    """A step is `second ticket status[:reason]`. A capacity holds from that many events on."""
    events = [
        {
            "type": f"ticket.{status.partition(':')[0]}",
            "timestamp": datetime.fromtimestamp(int(second), UTC).isoformat(),
            "data": {"ticketId": ticket, "reason": status.partition(":")[2] or None},
        }
        for second, ticket, status in (step.split() for step in story.split(",") if step)
    ]
    samples = [
        Sample(count, 0, 0, capacity, 0, 0, count)
        for capacity, count in (*capacities, (capacities[-1][0], len(events)))
    ]
    settings = sale_settings(None, {"name": name})
    scenario = Scenario(settings=settings, visitors=3, pace=pace, **USUAL)
    return Analysis(
        Recording(
            scenario=scenario,
            queue_id="q",
            is_complete=True,
            samples=samples,
            events=events,
            visitors=list(visitors),
            requests=0,
            repeats=0,
        )
    )
