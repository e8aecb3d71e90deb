"""Pieces of PromQL. Replicas serve the same series about jobs, so they are merged before anything is added."""


def series(name: str, *matchers: str) -> str:
    return f"trainledger_{name}" + (f"{{{', '.join(matchers)}}}" if matchers else "")


def merged(expression: str) -> str:
    return f"max without (instance, pod) ({expression})"


def growth(counter: str, window: str) -> str:
    """For the counters that live in the store: unlike increase(), it is exact, and spans a replaced pod."""
    return f"{merged(counter)} - min without (instance, pod) (min_over_time({counter}[{window}]))"


def quantile(share: float, buckets: str, by: str = "le") -> str:
    return f"histogram_quantile({share}, sum by ({by}) ({buckets}))"


def last_seen(selector: str) -> str:
    """Includes the series that expired within the dashboard's range."""
    return f"last_over_time({selector}[$__range])"
