"""What a rehearsal makes of a history, above all of one that breaks a promise."""

import pytest

from tests.admin.simulation.stories import FAIR, analyse, visitor
from waiting_room_admin.simulation import summary
from waiting_room_admin.simulation.plan import Kind
from waiting_room_admin.simulation.report import render_report
from waiting_room_admin.simulation.terminal import print_findings


@pytest.mark.parametrize(
    ("story", "cap", "order"),
    [
        (FAIR, True, True),
        (f"{FAIR}, 5 c admitted", False, True),
        ("0 a joined, 0 b joined, 1 b admitted", True, False),
        ("0 a joined, 0 b joined, 1 a cancelled, 1 b admitted", True, True),
        ("0 a joined, 1 a expired, 2 a admitted", True, False),
        ("0 a joined, 0 a admitted, 1 a completed, 2 a admitted", True, False),
    ],
)
def test_cap_and_order(story, cap, order):
    analysis = analyse(story)
    assert (analysis.findings.cap.held, analysis.findings.order.held) == (cap, order)
    report = render_report(analysis)
    assert ("Cap broken" not in report, "Order broken" not in report) == (cap, order)


def test_visitors_notice_a_broken_cap_that_history_hides():
    first = visitor("a", let_in=(0, 4))
    assert analyse(FAIR, first, visitor("b", let_in=(4, 9))).findings.cap.held
    assert not analyse(FAIR, first, visitor("b", let_in=(3, 9))).findings.cap.held


def test_a_steered_capacity_counts_from_its_change():
    story = f"{FAIR}, 5 c admitted"
    assert analyse(story, capacities=((1, 0), (2, 6))).findings.cap.held
    assert analyse(FAIR, capacities=((1, 0), (1, 6), (0, 6))).findings.cap.held
    assert not analyse(story, capacities=((2, 0), (1, 4))).findings.cap.held


def test_figures_are_in_the_time_of_the_sale():
    findings = analyse(
        f"{FAIR}, 6 b session_expired, 10 c admitted",
        visitor("b", Kind.NO_SHOW),
        visitor("c", estimates=[(0, 15, 11, 30), (4, 1, 0, 2), (6, 3, 2, 4)]),
        pace=2,
    ).findings
    assert summary.verdicts(findings) == [
        ("Cap", True, "at most 1 sessions at once, for a capacity of 1"),
        ("Order", True, "0 of 3 admitted ahead of an earlier visitor"),
    ]
    assert summary.figures(findings) == {
        "Waits": "median 8 s, 95% within 20 s, longest 20 s",
        "Longest line": "2",
        "Idle capacity": "40.0% empty and 20.0% held by no-shows, while people waited",
        "First estimate": "median error 10 s or 50%, leaning 10 s too long",
        "First range": "held the wait for 0%, and was 22 s to 1 min at the median",
        "Halfway estimate": "median error 2 s or 25%, leaning 2 s too short",
        "Halfway range": "held the wait for 100%, and was 4 s to 8 s at the median",
        "Crowd": "1 buyers, 1 no-shows",
        "Outcomes": "1 bought, 1 session_expired",
        "Requests": "0, with 0 repeated and 0 failed sockets",
    }


@pytest.mark.parametrize("ending", ["b session_expired:unclaimed", "c expired:abandoned"])
def test_a_crowd_that_fell_behind_says_so(ending, capsys):
    for kind, is_behind in ((Kind.BUYER, True), (Kind.NO_SHOW, False)):
        analysis = analyse(f"{FAIR}, 6 {ending}", visitor(ending[0], kind))
        print_findings(analysis.findings)
        assert ("fell behind" in capsys.readouterr().out) == is_behind
        assert ("fell behind" in render_report(analysis)) == is_behind


def test_an_empty_rehearsal_has_a_report_in_which_the_name_stays_text():
    report = render_report(analyse("", name="<b>Final"))
    assert "nobody was admitted" in report
    assert "&lt;b&gt;Final" in report
    assert "<b>" not in report


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 s"), (1.26, "1.3 s"), (59.6, "1 min"), (61, "1 min 1 s"), (7260, "2 h 1 min")],
)
def test_durations(seconds, text):
    assert summary.duration(seconds) == text
