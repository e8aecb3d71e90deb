"""One study and its trials."""

from grafana_foundation_sdk.models.common import GraphDrawStyle, LineInterpolation
from grafana_foundation_sdk.models.dashboard import Dashboard

from .layout import cell, dashboard, link, variable
from .panels import chart, matrix, number, phases, rows, word
from .promql import last_seen, series

CHOSEN = ('namespace="$namespace"', 'study="$study"')


def value(name: str, *matchers: str, by: str = "study") -> str:
    return f"max by ({by}) ({series(name, *CHOSEN, *matchers)})"


def ever(name: str, *matchers: str, by: str) -> str:
    """Only the newest trials are scraped; this finds the earlier ones too."""
    return f"max by ({by}) ({last_seen(series(name, *CHOSEN, *matchers))})"


def build() -> Dashboard:
    to_job = {"trial": link("Show the trial's job", "job", namespace="${namespace}", name=cell("trial"))}
    ended = ever("trial_objective", 'phase!~"Pending|Running"', by="trial, phase")
    trials = f"{ended} or on (trial) {value('trial_objective', by='trial, phase')}"
    best = value("study_best_objective", by="metric")
    return dashboard(
        "study",
        "The trial history of one study",
        [variable("namespace", series("study_trials")), variable("study", series("study_trials", CHOSEN[0]))],
        {
            "Now": [
                number("Best objective", best, legend="{{metric}}"),
                word("Stuck", value("study_stuck", by="reason"), "reason").no_value("No"),
                number("Running", value("study_trials", 'phase="Running"')),
                number("Succeeded", value("study_trials", 'phase="Succeeded"')),
                number("Pruned", value("study_trials", 'phase="Pruned"')),
                number("Failed", value("study_trials", 'phase="Failed"'), bad_from=1),
            ],
            "History": [
                chart("Best so far", {"{{metric}}": best}, unit="none").line_interpolation(
                    LineInterpolation.STEP_AFTER
                ),
                phases("Trials by phase", value("study_trials", by="phase")),
                chart("Objective of each trial", {"{{trial}}": value("trial_objective", by="trial")}, unit="none")
                .draw_style(GraphDrawStyle.POINTS)
                .point_size(4),
                rows("Trials", trials, value="objective", links=to_job),
            ],
            "Parameters": [
                matrix("Numbers", ever("trial_parameter", by="trial, parameter"), row="trial", column="parameter"),
                matrix(
                    "Other values",
                    ever("trial_parameter_info", by="trial, parameter, value"),
                    row="trial",
                    column="parameter",
                    cell="value",
                ),
            ],
        },
    )
