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


def recent_change(metric: str, by: str = "") -> str:
    """The chosen key's change over the last few scrapes, summed over its workers. Blank if it began afresh in them."""
    began_afresh = f"resets({series('learner_rounds', CHOSEN_KEY)}[$__rate_interval]) > 0"
    return summed(f"delta({series(metric, CHOSEN_KEY)}[$__rate_interval]) unless on (instance) {began_afresh}", by)


def ratio(part: str, whole: str) -> str:
    """Blank where the whole is 0."""
    return f"({part}) / ({whole} > 0)"


def share(parts: str, whole: str) -> str:
    """Each of several series, over a single one."""
    return f"({parts}) / on () group_left () ({whole} > 0)"


def per_report(metric: str) -> str:
    """For each of the chosen key's experts, over its latest reports."""
    return ratio(recent_change(metric, by="expert"), recent_change("learner_expert_reports", by="expert"))


def routed_loss(by: str = "") -> str:
    """The mean loss of the latest reports."""
    losses, gains, reports = (per_second(f"expert_{name}_total", by) for name in ("losses", "gains", "reports"))
    return ratio(f"{losses} - {gains}", reports)
