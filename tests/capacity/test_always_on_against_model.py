"""The model test again, on an always-on queue whose visitors also enter at the guard."""

from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from tests.capacity.model import Cookie, Model
from tests.capacity.test_against_model import DURATIONS, QUEUES, Queue, outcomes_reached

# An address, a user agent, which recent cookie is sent if any, and whether someone joins first.
VISIT = st.tuples(
    st.sampled_from("ab"),
    st.sampled_from("xy"),
    st.integers(0, 2),
    st.sampled_from([False, False, False, True]),
)
VISITS = st.lists(VISIT, min_size=2, max_size=6)
SPIKE = [("a", "x", 0, False), ("a", "y", 0, False), ("b", "x", 0, False), ("a", "x", 1, True)]


class AlwaysOnQueue(Queue):
    @initialize(queue=QUEUES, visits=st.one_of(st.just(SPIKE), VISITS))
    def create(self, queue, visits):
        always_on = {"mode": "capacity", "always_on": True, "session_idle_seconds": 250}
        self.run(self.rig.create(**DURATIONS, **queue | always_on))
        self.model, self.cookies = Model(self.rig.settings), []
        self.enter(visits)

    @rule(visits=VISITS)
    def enter(self, visits):
        for address, agent, age, joins in visits:
            if joins:
                self.join([(None, 0)])
            sent, known = self.cookies[-age] if 0 < age <= len(self.cookies) else (None, None)
            actual = self.run(self.rig.enter(address, agent, sent))
            expected = self.model.enter(address, agent, known)
            if isinstance(expected, Cookie):
                self.cookies.append((actual, expected))
                # The engine's holds and the model's pair off.
                pairs = {(sent["hold"], known.hold) for sent, known in self.cookies}
                assert len(pairs) == len(dict(pairs)) == len({hold for _, hold in pairs})
            elif expected:
                self.reached["repeated" if expected.id else f"past {len(self.model.line)}"] += 1
                expected.id = expected.id or actual.id
                assert actual.id == expected.id
            else:
                assert actual is None
                self.reached["no room"] += 1

    @rule(steps=st.integers(1, 4))
    def keep_using(self, steps):
        for _ in range(steps):
            self.wait(1)
            if self.model.sessions:
                ticket = self.model.sessions[0]
                ended_at = ticket.deadlines["timeout"]
                self.check_access(0)
                self.reached["renewed" if ticket.deadlines["timeout"] > ended_at else "not"] += 1


def test_the_engine_does_what_the_model_does(valkey_url):
    reached = outcomes_reached(AlwaysOnQueue, valkey_url, 30)
    assert reached >= {"past 0", "past 1", "repeated", "no room", "renewed", "not"}
