"""The cookies that a guard sets on the site's domain."""

from waiting_room.api.gate.question import Question, encoded
from waiting_room.middleware.visit import COOKIE_PREFIX

# Not the session's length: the backend can extend a session after the cookie is set.
SESSION_SECONDS = 86_400
HOLD_SECONDS = 60
REFERRER_SECONDS = 60
MAX_QUEUES = 8
"""A browser keeps cookies for this many of a site's queues. Proxies refuse a header of 8 KiB."""

Header = tuple[str, str]


def _domain_of(question: Question, domain: str | None) -> str | None:
    """A browser would drop a cookie for a domain that its host is outside of."""
    if domain is None:
        return None
    host = question.visit.origin.partition("://")[2].partition(":")[0].lower()
    return domain if f".{host}".endswith(f".{domain}") else None


def _cookie(question: Question, pair: str, seconds: int, more: str, domain: str | None) -> Header:
    scope = f"; Domain={domain}" if _domain_of(question, domain) else ""
    secure = "; Secure" if question.visit.origin.startswith("https:") else ""
    return "set-cookie", f"{pair}; Max-Age={seconds}; Path=/{scope}{more}; SameSite=Lax{secure}"


def session_cookie(question: Question, token: str, seconds: int, domain: str | None) -> Header:
    pair = f"{COOKIE_PREFIX}{question.queue_id}={token}"
    return _cookie(question, pair, seconds, "; HttpOnly", domain)


def referrer_cookie(question: Question, referrer: str) -> Header:
    """For the site's scripts, since no redirect can give `document.referrer` back."""
    return _cookie(question, f"wr_referrer={encoded(referrer)}", REFERRER_SECONDS, "", None)


def removals_of_oldest(question: Question, domain: str | None) -> list[Header]:
    """Browsers list the oldest first. One whose session still lives is fetched again."""
    names = dict.fromkeys(
        pair.partition("=")[0].strip() for pair in question.visit.cookies.split(";")
    )
    names.pop(COOKIE_PREFIX + question.queue_id, None)
    others = [name for name in names if name.startswith(COOKIE_PREFIX) and name.isidentifier()]
    return [
        _cookie(question, f"{name}=", 0, "; HttpOnly", scope)
        for name in others[: 1 - MAX_QUEUES][:MAX_QUEUES]
        for scope in dict.fromkeys((None, _domain_of(question, domain)))
    ]
