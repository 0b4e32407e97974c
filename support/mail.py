"""A loopback SMTP server that takes only what RFC 5321 and 5322 allow every server to expect."""

import asyncio
import re
import ssl
from dataclasses import dataclass
from email import message_from_bytes, policy
from functools import cached_property

from aiosmtpd.smtp import SMTP, AuthResult

from support.receiver import HANG

LOGIN = ("box-office", "s3cret pässword")


@dataclass
class Mail:
    sender: str
    recipients: list
    raw: bytes
    is_encrypted: bool

    @cached_property
    def message(self):
        return message_from_bytes(self.raw, policy=policy.strict)

    @property
    def text(self):
        return self.message.get_content().replace("\r\n", "\n")

    @property
    def links(self):
        return re.findall(r"^http\S+$", self.text, re.MULTILINE)


class MailServer:
    """With `certificates`, it needs TLS and a sign-in. `replies` answer the next recipients."""

    def __init__(self, security="none", certificates=None):
        self.security, self.received, self.replies = security, [], []
        self.sessions, self._tls = [], None
        if certificates:
            self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self._tls.load_cert_chain(certificates.certificate, certificates.key)

    @property
    def account(self):
        login = {"username": LOGIN[0], "password": LOGIN[1]} if self._tls else {}
        where = {"host": "127.0.0.1", "port": self.port, "security": self.security}
        return where | login | {"from": "Box office <queue@shop.example>"}

    async def __aenter__(self):
        self._server = await asyncio.get_running_loop().create_server(
            self._session, "127.0.0.1", 0, ssl=self._tls if self.security == "tls" else None
        )
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for session in self.sessions:
            if session.transport and not session.transport.is_closing():
                session.transport.abort()
        await asyncio.sleep(0.01)

    def _session(self):
        upgrades = self.security == "starttls"
        session = SMTP(
            self,
            hostname="mail.shop.example",
            tls_context=self._tls if upgrades else None,
            require_starttls=upgrades,
            auth_require_tls=self.security != "tls",
            authenticator=lambda *given: AuthResult(
                success=tuple(part.decode() for part in given[-1]) == LOGIN, handled=False
            ),
        )
        self.sessions.append(session)
        return session

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self._tls and not session.authenticated:
            return "530 5.7.0 Sign in first"
        if not self.replies:
            envelope.rcpt_tos.append(address)
            return "250 OK"
        if (reply := self.replies.pop(0)) == HANG:
            await asyncio.Event().wait()
        return reply

    async def handle_DATA(self, server, session, envelope):
        raw = envelope.original_content
        is_encrypted = server.transport.get_extra_info("ssl_object") is not None
        mail = Mail(envelope.mail_from, envelope.rcpt_tos, raw, is_encrypted)
        headers = mail.message
        is_valid = (
            raw.isascii()
            and not re.search(rb"\r(?!\n)|(?<!\r)\n|\0", raw)
            and all(len(word) <= 75 for word in re.findall(rb"=\?\S+\?=", raw))
            and all(len(headers.get_all(name, ())) == 1 for name in ("From", "Date", "Message-ID"))
            and not any(value.defects for value in headers.values())
        )
        if not is_valid:
            return "550 5.6.0 The message is malformed"
        self.received.append(mail)
        return "250 OK"
