import base64
import json
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.entry.solving import solve
from waiting_room.entry import challenge
from waiting_room.entry.challenge import Challenges
from waiting_room.errors import Forbidden

NEW, OLD = b"n" * 32, b"o" * 32
challenges = Challenges([NEW])


def unpack(payload):
    return json.loads(base64.b64decode(payload))


def pack(members):
    return base64.b64encode(json.dumps(members).encode()).decode()


def refusal(payload, queue_id="q1"):
    with pytest.raises(Forbidden) as raised:
        challenges.verify(queue_id, payload)
    assert raised.value.code == "invalid_challenge"
    return raised.value.detail


def test_a_solution_gives_its_own_nonce_and_difficulty():
    first, second = (challenges.verify("q1", solve(challenges.issue("q1", 50))) for _ in range(2))
    assert (first.difficulty, len(first.nonce)) == (50, 16)
    assert first.nonce != second.nonce


def test_respelling_a_payload_keeps_its_nonce():
    payload = solve(challenges.issue("q1", 5))
    members = unpack(payload)
    members["solution"]["time"] = 1
    assert challenges.verify("q1", pack(members)) == challenges.verify("q1", payload)


def test_difficulty_is_the_mean_number_of_hashes():
    tries = [unpack(solve(challenges.issue("q1", 10)))["solution"]["counter"] for _ in range(500)]
    assert max(tries) < 20
    assert 7.5 < statistics.mean(tries) < 11.5  # Over seven standard errors either way.


def test_a_previous_key_verifies_and_the_first_signs():
    rotated = Challenges([NEW, OLD])
    earlier = solve(Challenges([OLD]).issue("q1", 5))
    assert rotated.verify("q1", earlier).difficulty == 5
    assert challenges.verify("q1", solve(rotated.issue("q1", 5))).difficulty == 5
    assert "not issued here" in refusal(earlier)


def test_a_solution_is_for_one_queue():
    assert "another queue" in refusal(solve(challenges.issue("q2", 5)))


def test_a_challenge_expires(monkeypatch):
    monkeypatch.setattr(challenge, "LIFETIME_SECONDS", -1)
    assert "expired" in refusal(solve(challenges.issue("q1", 5)))


def test_a_wrong_answer_is_refused():
    members = unpack(solve(challenges.issue("q1", 5)))
    members["solution"]["counter"] += 1
    assert "not solved" in refusal(pack(members))


@pytest.mark.parametrize(
    "payload",
    [
        *["", "?", "é", "\ud800", "A" * 5000],
        *[pack(value) for value in (None, [], {}, {"challenge": 1, "solution": 1})],
        base64.b64encode(b"[" * 1500).decode(),
        base64.b64encode(b"\xff\xfe").decode(),
    ],
    ids=lambda payload: ascii(payload[:12]),
)
def test_a_malformed_payload_is_refused(payload):
    assert "Fetch and solve a new one" in refusal(payload)


SOLVED = solve(challenges.issue("q1", 5))
FIELDS = [("challenge", "parameters", name) for name in unpack(SOLVED)["challenge"]["parameters"]]
FIELDS += [("challenge", "signature"), ("solution", "counter"), ("solution", "derivedKey")]
FIELDS += [("challenge", "parameters"), ("challenge",), ("solution",)]
scalars = st.none() | st.integers() | st.floats() | st.text(max_size=4)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(FIELDS), scalars | st.lists(scalars) | st.dictionaries(st.text(), scalars))
def test_changing_any_field_spoils_the_payload(path, value):
    members = parent = unpack(SOLVED)
    for name in path[:-1]:
        parent = parent[name]
    if parent[path[-1]] != value:
        parent[path[-1]] = value
        refusal(pack(members))
