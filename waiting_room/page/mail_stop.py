"""The page behind a mail's stop link. Only a POST acts, since scanners open every link."""

from waiting_room.dispatchers.mail.stops import Recipient
from waiting_room.errors import NotFound, Unavailable
from waiting_room.i18n import negotiate, translations
from waiting_room.page.rendering import DOMAIN, TEMPLATES, hash_source, style_of
from waiting_room.tenants.branding import Branding
from waiting_room.web.call import Call
from waiting_room.web.credentials import ANYONE
from waiting_room.web.openapi import Returns
from waiting_room.web.replies import Reply
from waiting_room.web.routes import ANY_METHOD, Routes

routes = Routes("Pages")

STATUSES = {"unknown": 404, "unavailable": 503}
REPLIES = {
    200: Returns(None, "The question, or after a POST its result.", "text/html"),
    404: Returns(None, "We did not make this link.", "text/html"),
    503: Returns(None, "Nothing was changed.", "text/html"),
}


# A mail program's own button posts a form (RFC 8058), which a route for JSON would refuse.
@routes.add(ANY_METHOD, "/mail/stop/{code}", by=ANYONE, replies=REPLIES, is_internal=True)
async def stop_mail(call: Call) -> Reply:
    """A POST stops a tenant's mails to one recipient, or with `?undo` allows them again."""
    services, branding, state = call.services, Branding(), "asking"
    try:
        mailbox = await Recipient.named_in(call.params["code"], services.tenants, services.keyring)
        branding = Branding.of(await services.tenants.get(mailbox.tenant_id))
        if call.method == "POST":
            state = "resumed" if call.query == b"undo" else "stopped"
            async with services.new_addresses.turn():
                await (mailbox.stop if state == "stopped" else mailbox.resume)(services.database)
    except NotFound:
        state = "unknown"
    except Unavailable:
        state = "unavailable"
    language, style = negotiate(call.header("accept-language")), style_of(branding)
    html = TEMPLATES.get_template("mail_stop.html").render(
        _=translations(DOMAIN, language).gettext,
        language=language,
        organiser=branding.name,
        state=state,
        style=style,
    )
    policy = f"default-src 'none'; style-src {hash_source(style)}; img-src data:"
    headers = [
        ("content-type", "text/html; charset=utf-8"),
        ("cache-control", "no-store"),
        ("content-security-policy", f"{policy}; form-action 'self'; frame-ancestors 'none'"),
        ("referrer-policy", "no-referrer"),
    ]
    return Reply(STATUSES.get(state, 200), html.encode(), headers)
