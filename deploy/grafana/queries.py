"""The pieces of PromQL that panels share."""

JOB = 'job="$job"'
# A raw string, since Grafana's own escaping of quotes differs between its versions.
CHOSEN_KEY = JOB + ", key=`${key:raw}`"


def series(metric: str, labels: str = JOB) -> str:
    return f"regretd_{metric}{{{labels}}}"


def summed(query: str, by: str) -> str:
    return f"sum by ({by}) ({query})" if by else f"sum({query})"


def total(metric: str, by: str = "") -> str:
    return summed(series(metric), by)


def per_second(counter: str, by: str = "") -> str:
    return summed(f"rate({series(counter)}[$__rate_interval])", by)


def percentiles(buckets: str) -> dict[str, str]:
    return {f"p{percent}": f"histogram_quantile({percent / 100}, {buckets})" for percent in (50, 90, 99)}


def per_key(metric: str, labels: str = JOB, by: str = "key") -> str:
    """Around a rebalance two workers may both report a key. The one that has seen more rounds is believed."""
    owner = f"topk by (key) (1, {series('learner_rounds', labels)})"
    return f"max by ({by}) ({series(metric, labels)} and on (instance, key) {owner})"


def recent_change(metric: str) -> str:
    """The chosen key's change over the last few scrapes, summed over the workers that held it."""
    return f"sum by (key) (delta({series(metric, CHOSEN_KEY)}[$__rate_interval]))"
