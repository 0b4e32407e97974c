import pytest

from tests.support.api import body_of, problem_of

NOT_JSON, INVALID = (400, "invalid_json"), (422, "invalid_request")


@pytest.mark.parametrize(
    ("body", "problem", "cause"),
    [
        (b'{"subject": ', NOT_JSON, "JSON"),
        (b'{"subject": "\xff"}', NOT_JSON, "UTF-8"),
        (b'{"metadata": {"n": NaN}}', NOT_JSON, "JSON"),
        (b'{"metadata": {"n": 1e999}}', NOT_JSON, "JSON"),
        (rb'{"subject": "\ud800"}', NOT_JSON, "surrogate"),
        (rb'{"metadata": {"\udc00": 1}}', NOT_JSON, "surrogate"),
        (b"[]", INVALID, "object"),
        (b'{"subject": 5}', INVALID, "subject"),
        (b'{"priority": "1"}', INVALID, "priority"),
        (b'{"priority": true}', INVALID, "priority"),
        (b'{"priority": 8}', INVALID, "priority"),
        (b'{"subjekt": "a"}', INVALID, "subjekt"),
        (rb'{"\ud800": "a"}', NOT_JSON, "surrogate"),
        (b'{"identityToken": "a", "identity_token": "b"}', INVALID, "twice"),
        (rb'{"subject": "a\u0000"}', INVALID, "NUL"),
        (rb'{"metadata": {"a": [{"\u0000": 1}]}}', INVALID, "NUL"),
        (b'{"metadata": {"n": ' + b"9" * 30 + b"}}", INVALID, "metadata"),
        (b'{"metadata": {"a": ' + b"[" * 100 + b"]" * 100 + b"}}", INVALID, "nested"),
        (b'{"metadata": {"a": ' + b"[" * 20_000 + b"]" * 20_000 + b"}}", NOT_JSON, "depth"),
        (b'{"subject": "' + b"a" * 70_000 + b'"}', (413, "too_large"), "64 KiB"),
    ],
    ids=lambda value: repr(value)[:40],
)
async def test_a_bad_body_names_its_cause_and_changes_nothing(api, body, problem, cause):
    queue_id = await api.create_queue(capacity=0)

    async def in_chunks():
        yield body

    await api.join(queue_id)
    for content in body, in_chunks():
        reply = await api.post(f"/queues/{queue_id}/tickets", content=content)
        assert problem_of(reply) == problem
        assert cause in reply.json()["detail"]
    assert (await api.stats(queue_id))["totals"]["joined"] == 1


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("cursor=nonsense", "cursor"),
        ("cursor=c1" + "f" * 40, "cursor"),
        ("limit=0", "limit"),
        ("limit=ten", "limit"),
        ("status=gone", "status"),
        ("subject=%00", "NUL"),
        ("subject=%ff", "UTF-8"),
        ("subjekt=a", "subjekt"),
    ],
)
async def test_a_bad_query_names_its_cause(api, query, cause):
    reply = await api.get(f"/queues/{await api.create_queue()}/tickets?{query}")
    assert cause in body_of(reply, 422)["detail"]


async def test_a_malformed_or_unknown_id_or_path_is_not_found(api):
    queue_id = await api.create_queue()
    for bad in (
        "x",
        "%00",
        "%ff",
        "%7Bq%7D",
        "q" * 5000,
        "q" + "0" * 16,
        f"t{queue_id[1:]}{'A' * 16}",
    ):
        for path in (f"/queues/{bad}", f"/queues/{bad}/status", f"/tickets/{bad}", f"/{bad}"):
            assert problem_of(await api.get(path)) == (404, "not_found"), path
    assert problem_of(await api.put("/queues")) == (405, "method_not_allowed")


async def test_a_body_is_read_as_tools_send_it(api):
    path = f"/queues/{await api.create_queue()}/tickets"
    for content_type, body in (
        ("application/json; charset=utf-8", b'{"subject": "a"}\r\n'),
        ("application/x-www-form-urlencoded", b'{"subject": "b"}'),
        ("application/json", b'\xef\xbb\xbf{"subject": "c"}'),
        ("application/json", b""),
        ("application/json", b'{"subject": null, "metadata": null}'),
    ):
        body_of(await api.post(path, content=body, headers={"Content-Type": content_type}), 201)


async def test_a_body_arrives_although_its_client_offers_http2(api):
    path = f"/queues/{await api.create_queue()}/tickets"
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMA"}
    for status in 201, 200:
        body_of(await api.post(path, json={"subject": "42"}, headers=offer), status)


async def test_a_change_refuses_a_field_that_was_put_in_the_query(api):
    queue_id = await api.create_queue()
    for path, name in ("close?reason=sold_out", "reason"), ("tickets?subject=42", "subject"):
        assert name in body_of(await api.post(f"/queues/{queue_id}/{path}"), 422)["detail"]
    assert body_of(await api.get(f"/queues/{queue_id}/status?_=1"))["status"] == "open"


async def test_a_time_is_in_range_in_utc_too(api):
    queue_id = await api.create_queue()
    for time in "9998-12-31T23:59:59-23:59", "1971-01-01T00:00:00+02:00", "0001-01-01T00:00+05:00":
        reply = await api.patch(f"/queues/{queue_id}", json={"closesAt": time})
        assert "years" in body_of(reply, 422)["detail"]


async def test_an_installation_id_may_hold_a_slash(api):
    device = {"platform": "fcm", "token": "token", "installationId": "a/b"}
    ticket = await api.join(await api.create_queue(capacity=0), device=device)
    assert (await api.delete(f"/tickets/{ticket['id']}/devices/a%2Fb")).status_code == 204


@pytest.mark.parametrize("pin", ["queueId", "queue_id"])
async def test_either_spelling_of_the_pin_gives_access_its_cors(api, pin):
    queue_id = await api.create_queue(allowedOrigins=[origin := "https://shop.example"])
    reply = await api.get(f"/access?{pin}={queue_id}", headers={"Origin": origin})
    assert reply.headers["access-control-allow-origin"] == origin
