"""All jobs and studies of some namespaces."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .layout import cell, dashboard, link, variable
from .panels import chart, counts, number, phases, rows
from .promql import growth, merged, quantile, series

CHOSEN = 'namespace=~"$namespace"'
TO_JOB = {"name": link("Show the job", "job", namespace=cell("namespace"), name=cell("name"))}
TO_STUDY = {"study": link("Show the study", "study", namespace=cell("namespace"), study=cell("study"))}


def total(name: str, *matchers: str, by: str = "") -> str:
    return _sum(merged(series(name, CHOSEN, *matchers)), by)


def added(name: str, window: str, *matchers: str, by: str = "") -> str:
    return _sum(growth(series(name, CHOSEN, *matchers), window), by)


def quantiles(histogram: str) -> dict[str, str]:
    buckets = merged(f"rate({series(f'{histogram}_bucket', CHOSEN)}[1h])")
    return {"median": quantile(0.5, buckets), "95th percentile": quantile(0.95, buckets)}


def listed(name: str, columns: str) -> str:
    return f"max by (namespace, {columns}) ({series(name, CHOSEN)})"


def _sum(expression: str, by: str) -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def build() -> Dashboard:
    unfinished = series("job_info", CHOSEN, 'phase!~"Succeeded|Failed"')
    progress = f"{listed('job_progress_ratio', 'name')} and on (namespace, name) {unfinished}"
    return dashboard(
        "fleet",
        "Training jobs and studies across namespaces",
        [variable("namespace", series("jobs_created_total"), many=True)],
        {
            "Now": [
                number("Running", total("jobs", 'phase="Running"')),
                number("Pending", total("jobs", 'phase="Pending"')),
                number("Stuck", total("jobs_stuck"), bad_from=1).no_value("0"),
                number("GPUs held", total("gpus_held")),
                number("Succeeded in this range", added("jobs_finished_total", "$__range", 'phase="Succeeded"')),
                number("Failed in this range", added("jobs_finished_total", "$__range", 'phase="Failed"'), bad_from=1),
                rows("Stuck jobs", listed("job_stuck", "name, reason"), links=TO_JOB).no_value("None"),
                rows("Progress", progress, value="progress", unit="percentunit", links=TO_JOB),
            ],
            "Jobs": [
                phases("Jobs by phase", total("jobs", by="phase")),
                counts("Stuck jobs by reason", {"{{reason}}": total("jobs_stuck", by="reason")}),
                phases("Finished in the hour before", added("jobs_finished_total", "1h", by="phase")),
                counts(
                    "Restarts in the hour before", {"{{namespace}}": added("jobs_restarts_total", "1h", by="namespace")}
                ),
                chart("Time to start, over the hour before", quantiles("job_start_seconds"), unit="s"),
                chart("Duration, over the hour before", quantiles("job_duration_seconds"), unit="s"),
            ],
            "GPUs": [
                counts("GPUs held by namespace", {"{{namespace}}": total("gpus_held", by="namespace")}),
                chart(
                    "GPU-hours of attempts that ended in the hour before",
                    {
                        "all": added("gpu_seconds_total", "1h") + " / 3600",
                        "lost": added("gpu_lost_seconds_total", "1h") + " / 3600",
                    },
                ),
            ],
            "Studies": [
                phases("Studies by phase", total("studies", by="phase"), width=8),
                rows(
                    "Best objectives",
                    listed("study_best_objective", "study, metric"),
                    value="best",
                    links=TO_STUDY,
                    width=8,
                ),
                rows("Stuck studies", listed("study_stuck", "study, reason"), links=TO_STUDY, width=8).no_value("None"),
            ],
        },
    )
