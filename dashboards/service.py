"""trainledger itself. Here each replica is shown by itself."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .layout import dashboard, variable
from .panels import chart, number
from .promql import quantile, series

CHOSEN = ('namespace=~"$namespace"', 'instance=~"$instance"')


def own(name: str) -> str:
    return series(name, *CHOSEN)


def rate(name: str) -> str:
    return f"rate({own(name)}[$__rate_interval])"


def build() -> Dashboard:
    appends = rate("append_duration_seconds_bucket")
    return dashboard(
        "service",
        "The health of trainledger itself",
        [
            variable("namespace", series("ready"), many=True).description("Where trainledger runs"),
            variable("instance", series("ready", CHOSEN[0]), many=True),
        ],
        {
            "Now": [
                number("Leaders", f"sum({own('leader')})"),
                number("Not ready", f"sum(1 - {own('ready')})", bad_from=1),
                number("Cannot write", f"sum(1 - {own('store_writable')})", bad_from=1),
                number("Events in the log", f"max({own('events_total')})", unit="short"),
                number("Store", f"max({own('store_size_bytes')})", unit="bytes"),
                number(
                    "Disk used",
                    f"max(1 - {own('store_free_bytes')} / {own('store_capacity_bytes')})",
                    unit="percentunit",
                    bad_from=0.9,
                ),
            ],
            "The loop": [
                chart(
                    "Append latency",
                    {
                        "median {{instance}}": quantile(0.5, appends, by="instance, le"),
                        "99th percentile {{instance}}": quantile(0.99, appends, by="instance, le"),
                    },
                    unit="s",
                ),
                chart(
                    "Lag",
                    {
                        "reducer {{instance}}": own("reducer_lag_seconds"),
                        "oldest pending effect {{instance}}": own("oldest_pending_effect_seconds"),
                    },
                    unit="s",
                ),
                chart(
                    "Appends",
                    {
                        "events {{instance}}": rate("events_total"),
                        "failures {{instance}}": rate("append_failures_total"),
                    },
                    unit="ops",
                ),
                chart(
                    "Work in hand",
                    {"queued writes {{instance}}": own("queued_writes"), "jobs {{instance}}": own("jobs_in_memory")},
                ),
            ],
            "Store and API": [
                chart(
                    "Store and disk",
                    {
                        "store {{instance}}": own("store_size_bytes"),
                        "in use {{instance}}": own("store_used_bytes"),
                        "free {{instance}}": own("store_free_bytes"),
                    },
                    unit="bytes",
                    width=8,
                ),
                chart(
                    "Requests by status",
                    {"{{code}}": f"sum by (code) ({rate('http_requests_total')})"},
                    unit="reqps",
                    width=8,
                ),
                chart(
                    "Left out of the metrics by their cap",
                    {
                        "{{of}}": f"max by (of) ({own('series_omitted')})",
                        "cap on {{of}}": f"max by (of) ({own('series_limit')})",
                    },
                    width=8,
                ),
            ],
            "On a cluster": [
                chart("Watch age", {"{{kind}}": f"max by (kind) ({own('watch_age_seconds')})"}, unit="s", width=8),
                chart(
                    "Watches and role",
                    {"watches down {{instance}}": own("watches_down"), "managing {{instance}}": own("managing")},
                    width=8,
                ),
                chart(
                    "Requests to the API server",
                    {
                        "all {{instance}}": rate("kubernetes_requests_total"),
                        "errors {{instance}}": rate("kubernetes_errors_total"),
                    },
                    unit="reqps",
                    width=8,
                ),
            ],
        },
    )
