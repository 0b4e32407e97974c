"""What a check reports."""

from typing import Literal, NamedTuple

MAX_SKEW_SECONDS = 2

Severity = Literal["warning", "failure"]


class Finding(NamedTuple):
    check: str
    status: Literal["ok"] | Severity
    found: str
    fix: str | None = None


def judge(check: str, found: str, is_fine: bool, otherwise: Severity, fix: str) -> Finding:
    return Finding(check, "ok", found) if is_fine else Finding(check, otherwise, found, fix)


def judge_clock(store: str, its_time: float, asked_at: float, answered_at: float) -> Finding:
    """All in seconds. The store read its clock at some moment between the question and answer."""
    skew = its_time - min(max(its_time, asked_at), answered_at)
    found = f"{abs(skew):.1f} s {'ahead of' if skew > 0 else 'behind'} this machine"
    return judge(
        f"{store} clock",
        found if abs(skew) >= 0.05 else "agrees with this machine",
        abs(skew) <= MAX_SKEW_SECONDS,
        "warning",
        "Run NTP (chrony or systemd-timesyncd) on every machine: openings and deadlines follow "
        "Valkey's clock, and retries that of Postgres.",
    )
