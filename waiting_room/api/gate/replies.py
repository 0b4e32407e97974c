"""What the gate answers: a yes for the guard, or a reply for it to pass on to the visitor."""

import re
from string import punctuation
from urllib.parse import quote

from waiting_room.api.gate import pages
from waiting_room.api.gate.cookies import Header
from waiting_room.api.gate.question import Question, encoded
from waiting_room.middleware.replies import problem
from waiting_room.model.ids import queue_id_of
from waiting_room.model.return_to import MAX_RETURN_TO_LENGTH
from waiting_room.model.times import format_ms
from waiting_room.web.replies import NO_STORE, Reply

OUTAGE_REFRESH_SECONDS = 5
CRAWLER_RETRY_SECONDS = 600
_CRAWLER = re.compile(
    "googlebot|storebot-google|adsbot|google-inspectiontool|googleother|bingbot|applebot|slurp"
    "|duckduckbot|yandex\\w{0,30}bot|baiduspider|seznambot|petalbot|qwantbot|mojeekbot|searchbot",
    re.IGNORECASE,
)
# These fetch a shared link for its preview, and not all of them ask for HTML.
_PREVIEWER = re.compile(
    "facebookexternalhit|twitterbot|slackbot|linkedinbot|discordbot|telegrambot|^whatsapp"
    "|skypeuripreview|mastodon|cardyb|pinterestbot|redditbot",
    re.IGNORECASE,
)


def identity(tenant_id: str, ticket_id: str, subject: str | None) -> tuple[Header, ...]:
    """The headers of a yes that stay the same for a session's life."""
    return (
        NO_STORE,
        ("x-waiting-room-tenant", tenant_id),
        ("x-waiting-room-ticket", ticket_id),
        ("x-waiting-room-queue", ticket_id and queue_id_of(ticket_id)),
        ("x-waiting-room-subject", quote(subject, safe="@") if subject else ""),
    )


def admission(
    tenant_id: str, ticket_id: str, subject: str | None, expires_at_ms: int | None
) -> Reply:
    expires = ("x-waiting-room-expires", format_ms(expires_at_ms) if expires_at_ms else "")
    return Reply(200, b"", (*identity(tenant_id, ticket_id, subject), expires))


# Every header, though empty: for a missing one, Caddy 2.6 sends its placeholder's text.
_NO_IDENTITY = admission("", "", None, None).headers


def admission_with_no_session() -> Reply:
    return Reply(200, b"", _NO_IDENTITY)


def redirect(location: str, status: int = 302) -> Reply:
    return Reply(status, b"", (("location", location), NO_STORE))


def self_navigating_page(question: Question, location: str) -> Reply:
    """A browser withholds `SameSite=Strict` cookies through every redirect of a navigation that
    another site began, and sends them once a page of the site itself begins one.

    A proxy would take any 2xx for a yes.
    """
    reply = Reply(401, b"", (NO_STORE, ("referrer-policy", "no-referrer")))
    return _with_page(reply, question, "way_back", location, 0)


def waiting_page(question: Question) -> str:
    """The line, and from there the page that the visitor should come back to."""
    visit, page = question.visit, f"{question.base_url}/wait/{question.queue_id}"
    is_link = not question.is_by_script or question.header(b"hx-boosted")
    if visit.method in ("GET", "HEAD") and is_link and visit.origin:
        return_to, referrer = visit.clean_url(), question.referrer
    else:
        # The address of a form or a script's call is no page to come back to.
        return_to, referrer = _page_behind(question) or "", None
    # The page would refuse a longer one, and a proxy takes an oversized reply for an outage.
    if not 0 < len(return_to) <= MAX_RETURN_TO_LENGTH:
        return page
    more = f"&referrer={encoded(referrer)}" if referrer else ""
    return f"{page}?returnTo={encoded(return_to)}{more}"


def to_waiting_page(question: Question, reason: str, more: str = "") -> Reply:
    page = waiting_page(question)
    reply = redirect(page + (more if "?" in page else more.replace("&", "?", 1)))
    reply.headers.append(("x-waiting-room-reason", reason))
    return reply


def refusal(question: Question, reason: str) -> Reply:
    """For a visitor who has to join the line."""
    visit, options = question.visit, question.options
    # A redirect would drop a form's fields, and a script cannot follow one to another origin.
    is_page_load = visit.method in ("GET", "HEAD") and not question.is_by_script
    if options.redirect and is_page_load and not visit.session_header:
        agent = question.header(b"user-agent")
        is_previewer = _PREVIEWER.search(agent)
        if _CRAWLER.search(agent) and not is_previewer:
            reply = explanation(question, 503, "line", waiting_page(question))
            reply.headers = [each for each in reply.headers if each[0] != "retry-after"]
            reply.headers.append(("retry-after", str(CRAWLER_RETRY_SECONDS)))
            return reply
        if visit.wants_page or is_previewer:
            return to_waiting_page(question, reason)
    page = waiting_page(question)
    reply = explanation(question, options.refusal_status, reason, page)
    if question.is_by_htmx:
        reply.headers.append(("hx-redirect", page))
    return reply


def outage(question: Question) -> Reply:
    visit = question.visit
    if visit.method not in ("GET", "HEAD"):
        return explanation(question, 503, "unavailable", _page_behind(question))
    # With its code, if it has one, which is still good.
    here = visit.origin and _as_link(
        visit.origin + visit.path + "?" * bool(visit.query) + visit.query
    )
    return explanation(question, 503, "unavailable", here, OUTAGE_REFRESH_SECONDS)


def explanation(
    question: Question,
    status: int,
    reason: str,
    link: str | None = None,
    refresh_seconds: int | None = None,
) -> Reply:
    """A page for a person, and a problem body for a program."""
    if status < 500 and not question.options.middleware:
        status = 401  # Proxies differ on every other refusal.
    page = None if reason == "not_found" else waiting_page(question)
    status, headers, body = problem(status, reason, question.queue_id, page)
    reply = Reply(status, body, headers)
    # A script that fetches a link shows no page of ours, but Turbo shows a form's answer.
    is_form = question.visit.method not in ("GET", "HEAD")
    is_shown = is_form or (question.options.redirect and not question.is_by_script)
    if is_shown and question.visit.wants_page:
        return _with_page(reply, question, reason, link, refresh_seconds)
    return reply


def _with_page(
    reply: Reply, question: Question, reason: str, link: str | None, refresh_seconds: int | None
) -> Reply:
    reply.body = pages.render(question.header(b"accept-language"), reason, link, refresh_seconds)
    reply.headers = [each for each in reply.headers if each[0] != "content-type"]
    reply.headers += [
        ("content-type", "text/html; charset=utf-8"),
        ("content-security-policy", pages.POLICY),
    ]
    return reply


def _page_behind(question: Question) -> str | None:
    behind = question.page_behind
    return behind and _as_link(behind)


def _as_link(address: str) -> str:
    return quote(address, safe=punctuation, encoding="latin-1")
