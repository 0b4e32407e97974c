"""How a served request is reported to the metrics."""

from collections.abc import Callable

from waiting_room.web.routes import Route

Observer = Callable[[Route, int, float], None]
"""Takes the route, the reply's status, and the seconds that it took."""
