"""Goodput, recoveries and bad nodes."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .fleet import CHOSEN, TO_JOB, listed, total
from .layout import dashboard, variable
from .panels import chart, counts, number, rows, uses
from .promql import growth, merged, series


def recoveries(window: str) -> str:
    return growth(series("job_recoveries", CHOSEN), window)


def flagged(flag: str) -> str:
    return f'label_replace({listed(f"job_{flag}", "name")}, "flag", "{flag}", "", "")'


def build() -> Dashboard:
    productive = total("job_time_seconds", 'use="productive"')
    checkpoint_age = f"time() - {listed('job_checkpoint_timestamp_seconds', 'name')}"
    quarantined = f"sum({merged(series('nodes_quarantined'))})"
    return dashboard(
        "recovery",
        "How much of the jobs' time goes into work that they keep, and what recovery does",
        [variable("namespace", series("jobs_created_total"), many=True)],
        {
            "Now": [
                number("Goodput", f"{productive} / {total('job_time_seconds')}", unit="percentunit").span(6),
                number("Time lost", total("job_time_seconds", 'use="lost"'), unit="s").span(6),
                number("Recoveries in this range", f"sum({recoveries('$__range')})").no_value("0").span(6),
                number("Nodes in quarantine", quarantined, bad_from=1).span(6),
            ],
            "Goodput": [
                rows(
                    "Goodput by job",
                    f"sort({listed('job_goodput_ratio', 'name')})",
                    value="goodput",
                    unit="percentunit",
                    links=TO_JOB,
                ),
                uses("What the jobs' time went into", total("job_time_seconds", by="use")),
                chart(
                    "The ten lowest goodputs",
                    {"{{namespace}}/{{name}}": f"bottomk(10, {listed('job_goodput_ratio', 'name')})"},
                    unit="percentunit",
                ).max(1),
                rows("Slow and diverged jobs", f"{flagged('slow')} or {flagged('diverged')}", links=TO_JOB).no_value(
                    "None"
                ),
            ],
            "Checkpoints": [
                rows("Age of the newest checkpoint", checkpoint_age, value="age", unit="s", links=TO_JOB),
                rows(
                    "Suitable interval between checkpoints",
                    listed("job_suitable_checkpoint_interval_seconds", "name"),
                    value="interval",
                    unit="s",
                    links=TO_JOB,
                ),
            ],
            "Recoveries and nodes": [
                counts(
                    "Recoveries in the hour before",
                    {"{{namespace}}/{{name}}": f"sum by (namespace, name) ({recoveries('1h')}) > 0"},
                ),
                rows("Quarantines", f"max by (node, by) ({series('node_quarantined')})").no_value("None"),
            ],
        },
    )
