"""E-mail, against an SMTP server on loopback."""

from ipaddress import ip_address

import pytest

from support.mail import MailServer
from tests.dispatchers.pushes import LOOPBACK, mail_channel, push_to
from tests.stores.valkey.certificates import Certificates
from waiting_room.dispatchers.channel import Verdict
from waiting_room.dispatchers.channels import email
from waiting_room.dispatchers.devices import Device
from waiting_room.errors import InvalidRequest
from waiting_room.settings import Settings

ANA = "ana@fans.example"
PUBLIC_ONLY = Settings(allow_private_targets=[])


@pytest.fixture
def certificates(tmp_path, monkeypatch):
    made = Certificates(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(made.certificate))
    return made


@pytest.mark.parametrize("security", ["tls", "starttls"])
async def test_a_mail_goes_encrypted_and_signed_in(certificates, security):
    async with MailServer(security, certificates) as server:
        wrong = await mail_channel(server, password="wrong").attempt(push_to(ANA))
        outcome = await mail_channel(server).attempt(push_to(ANA))
    assert outcome.verdict is Verdict.DELIVERED
    (mail,) = server.received
    assert (mail.sender, mail.recipients, mail.is_encrypted) == ("queue@shop.example", [ANA], True)
    assert wrong.verdict is Verdict.REFUSED
    assert wrong.detail == "The mail server answered 535 5.7.8. Check `username` and `password`."


@pytest.mark.parametrize("security", ["tls", "starttls"])
async def test_a_certificate_for_another_host_gets_nothing(tmp_path, monkeypatch, security):
    other = Certificates(tmp_path, "DNS:other.example")
    monkeypatch.setenv("SSL_CERT_FILE", str(other.certificate))
    async with MailServer(security, other) as server:
        outcome = await mail_channel(server).attempt(push_to(ANA))
    assert "its certificate is not valid" in outcome.detail
    assert server.received == []


async def test_a_server_without_starttls_gets_nothing_in_plain_text(smtp):
    outcome = await mail_channel(smtp, security="starttls").attempt(push_to(ANA))
    assert (outcome.verdict, smtp.received) == (Verdict.REFUSED, [])
    assert "lacks STARTTLS" in outcome.detail


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Final\r\nBcc: eve@fans.example\r\n\r\nHello", "Final Bcc: eve@fans.example Hello"),
        ("=?utf-8?q?a=0D=0ABcc:_eve?=", None),
        ('Smith, "Jones" (and sons); a\\b', None),
        ("Završnica\u2028🎫\0!", "Završnica 🎫 !"),
    ],
)
async def test_a_tenants_text_stays_text(smtp, text, shown):
    sender = {"from": f"{shown or text} <queue@shop.example>"}
    await mail_channel(smtp, **sender).attempt(push_to(ANA, title=text, body=".\n.\nend\n"))
    (mail,) = smtp.received
    assert (mail.message["Subject"], mail.text) == (shown or text, ".\n.\nend\n")
    (author,) = mail.message["From"].addresses
    assert (author.display_name, author.addr_spec) == (shown or text, "queue@shop.example")
    assert (mail.recipients, mail.message["Bcc"]) == ([ANA], None)


@pytest.mark.parametrize("title", ["ž" * 250, "a" * 250, "word " * 50 + "end"])
async def test_a_long_subject_arrives_whole(smtp, title):
    await mail_channel(smtp).attempt(push_to(ANA, title=title))
    assert smtp.received[0].message["Subject"] == title


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (f"550 5.1.1 <{ANA}> is unknown", Verdict.GONE),
        (f"550 5.7.1 <{ANA}>: relaying denied", Verdict.REFUSED),
        (f"550 {ANA}? No", Verdict.REFUSED),
        (f"451 4.7.1 <{ANA}> is greylisted", Verdict.TRANSIENT),
    ],
)
async def test_what_each_answer_means_and_that_none_repeats_the_address(smtp, reply, verdict):
    smtp.replies.append(reply)
    outcome = await mail_channel(smtp).attempt(push_to(ANA))
    assert outcome.verdict is verdict
    assert reply[:3] in outcome.detail and "ana" not in outcome.detail


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"host": "127.0.0.1"}, "host"),
        ({"security": "none"}, "security"),
        ({"port": 6379}, "port"),
        ({"username": "ana"}, "password"),
    ],
)
async def test_an_account_obeys_the_rule_on_addresses(changes, field, monkeypatch):
    monkeypatch.setattr(email, "system_resolver", None)  # none of these needs a look-up
    fields = {"host": "smtp.shop.example", "from": "queue@shop.example"} | changes
    with pytest.raises(InvalidRequest, match=f"^{field}: "):
        await email.EmailCredentials.model_validate(fields).check(PUBLIC_ONLY)


async def test_a_name_that_turns_private_after_saving_is_not_connected_to(smtp, monkeypatch):
    async def resolve(_):
        return [ip_address("127.0.0.1")]

    monkeypatch.setattr(email, "system_resolver", resolve)
    monkeypatch.setattr(email, "MAIL_PORTS", (smtp.port,))
    channel = mail_channel(smtp, PUBLIC_ONLY, host="smtp.shop.example", security="starttls")
    outcome = await channel.attempt(push_to(ANA))
    assert (outcome.verdict, smtp.sessions) == (Verdict.REFUSED, [])
    assert "is not a public address" in outcome.detail


@pytest.mark.parametrize(
    ("typed", "fault"),
    [
        ("ana.fans.example", "must have an @-sign"),
        ("ana@fans", "should have a period"),
        ("ana@fans,example", "invalid characters: ','"),
        ("ana maria@fans.example", "SPACE"),
        ("ana@fans.example\r\nBcc: eve@fans.example", "not an e-mail address"),
        ("željka@fans.example", "Internationalized characters"),
        ("eve%other.example@fans.example", "holds %"),
        ("=?utf-8?q?a?=@fans.example", r"holds =\?"),
    ],
)
def test_a_mistyped_address_is_told_what_is_wrong(typed, fault):
    with pytest.raises(InvalidRequest, match=fault):
        Device(platform="email", token=typed).checked(LOOPBACK)


def test_an_address_is_stored_as_every_server_takes_it():
    device = Device(platform="email", token=" O'Neil+x@Bücher.example ")
    assert device.checked(LOOPBACK).token == "O'Neil+x@xn--bcher-kva.example"
