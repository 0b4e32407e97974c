"""The proof of work that a queue may ask for before a join."""

from typing import Any

from waiting_room.errors import NotFound
from waiting_room.model import Output
from waiting_room.web.call import Call
from waiting_room.web.credentials import ANYONE
from waiting_room.web.replies import Reply, json_reply
from waiting_room.web.routes import Routes

routes = Routes("Tickets")


class Challenge(Output):
    """In altcha's second protocol."""

    parameters: dict[str, Any]
    signature: str


@routes.add("GET", "/queues/{queueId}/challenge", by=ANYONE, replies={200: Challenge}, cors=True)
async def issue_challenge(call: Call) -> Reply:
    """Gives a new challenge, whose solution is good for one join within five minutes."""
    view = await call.services.queues.view(call.queue_id, max_age_seconds=0)
    if view.settings.challenge_difficulty is None:
        raise NotFound("The queue has no challenge.")
    difficulty = view.settings.challenge_difficulty
    return json_reply(call.services.challenges.issue(call.queue_id, difficulty))
