"""One job."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .layout import cell, dashboard, link, variable
from .panels import chart, counts, number, phases, rows, uses, word
from .promql import last_seen, series

CHOSEN = ('namespace="$namespace"', 'name="$name"')


def value(name: str, *matchers: str, by: str = "name") -> str:
    return f"max by ({by}) ({series(name, *CHOSEN, *matchers)})"


def build() -> Dashboard:
    to_study = {"study": link("Show the study", "study", namespace="${namespace}", study=cell("study"))}
    about = f"max by (kind, runtime, study) ({last_seen(series('job_info', *CHOSEN))})"
    metric = value("job_metric", 'metric=~"$metric"', by="metric")
    return dashboard(
        "job",
        "The progress and training metrics of one job",
        [
            variable("namespace", series("job_info")),
            variable("name", series("job_info", CHOSEN[0])).label("Job"),
            variable("metric", series("job_metric", *CHOSEN), many=True),
        ],
        {
            "Now": [
                word("Phase", value("job_info", by="phase"), "phase"),
                word("Stuck", value("job_stuck", by="reason"), "reason").no_value("No"),
                number("Progress", value("job_progress_ratio"), unit="percentunit"),
                number("Remaining", value("job_remaining_seconds"), unit="s"),
                number("Since the last report", value("job_last_report_age_seconds"), unit="s"),
                number("Restarts", value("job_restarts"), bad_from=1),
                rows("About", about, links=to_study, width=24).height(4),
            ],
            "History": [
                chart("Progress over time", {"progress": value("job_progress_ratio")}, unit="percentunit")
                .min(0)
                .max(1),
                chart(
                    "Remaining time and silence",
                    {
                        "remaining": value("job_remaining_seconds"),
                        "since the last report": value("job_last_report_age_seconds"),
                    },
                    unit="s",
                ),
                phases("Phases", value("job_info", by="phase"), width=8),
                counts("Stuck, by reason", {"{{reason}}": value("job_stuck", by="reason")}, width=8),
                counts("Restarts over time", {"restarts": value("job_restarts")}, width=8),
            ],
            "Goodput": [
                chart("Goodput over time", {"goodput": value("job_goodput_ratio")}, unit="percentunit").max(1),
                uses("What its time went into", value("job_time_seconds", by="use")),
            ],
            # Each metric has a scale of its own, so each gets a panel.
            "Training metrics": [
                chart("$metric", {"{{metric}}": metric}, unit="none", width=24)
                .repeat("metric")
                .repeat_direction("h")
                .max_per_row(3)
            ],
        },
    )
