"""Lets in only the visitors whom a waiting room has admitted.

The public interface is `asgi.RequireSession`, `wsgi.RequireSession`, `django.require_session`,
`flask.require_session` and the names below.
"""

from waiting_room_middleware.answers import Session
from waiting_room_middleware.guard import SESSION_KEY

__all__ = ["SESSION_KEY", "Session"]
