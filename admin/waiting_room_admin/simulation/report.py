"""The report: one HTML file that loads nothing."""

from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from waiting_room_admin.simulation import summary
from waiting_room_admin.simulation.charts import HEIGHT, WIDTH, Chart, Series
from waiting_room_admin.simulation.findings import Analysis


def render_report(analysis: Analysis) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    findings, scenario = analysis.findings, analysis.recording.scenario
    return environment.get_template("report.html").render(
        name=scenario.settings["name"],
        written_at=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        headline=summary.headline(findings),
        warning=summary.warning(findings),
        verdicts=summary.verdicts(findings),
        figures=summary.figures(findings),
        charts=_charts(analysis),
        width=WIDTH,
        height=HEIGHT,
        scenario={
            "Arrivals within": summary.duration(scenario.arrival_seconds),
            "Mean purchase": summary.duration(scenario.purchase_seconds),
            "Seed": scenario.seed,
            "Pace": f"{scenario.pace:g}",
        }
        | {name: value for name, value in scenario.settings.items() if value and name != "name"},
    )


def _charts(analysis: Analysis) -> list[Chart]:
    def over_time(count: str) -> list[tuple[float, float]]:
        pace = analysis.findings.pace
        return [(each.seconds * pace, getattr(each, count)) for each in analysis.recording.samples]

    first = [(true, told) for told, true, *_ in analysis.first_forecasts]
    halfway = [(true, told) for told, true, *_ in analysis.halfway_forecasts]
    longest = max(analysis.waits, default=0)
    return [
        Chart(
            "The line",
            "People, over the time of the sale.",
            "seconds",
            "count",
            Series("Waiting", "area", over_time("waiting")),
            Series("Done", "line", over_time("ended")),
        ),
        Chart(
            "The slots",
            "A session whose visitor is not on the site is capacity lost.",
            "seconds",
            "count",
            Series("On the site", "area", over_time("on_site")),
            Series("Sessions", "line", over_time("active")),
            Series("Capacity", "guide", over_time("capacity")),
        ),
        Chart(
            "Waits",
            "Each visitor's wait, in order of admission.",
            "count",
            "seconds",
            Series("Wait", "area", list(enumerate(analysis.waits, 1))),
        ),
        Chart(
            "The estimate",
            "The wait that visitors were told (up), against the wait that was left (across).",
            "seconds",
            "seconds",
            Series("First", "dots", first),
            Series("Halfway", "dots", halfway),
            Series("Exact", "guide", [(0, 0), (longest, longest)]),
        ),
    ]
