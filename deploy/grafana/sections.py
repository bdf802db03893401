"""What the dashboard shows, top down. A section is a list of lines, whose panels share the width."""

from deploy.grafana.panels import Panel, figure, graph, ranking
from deploy.grafana.queries import (
    CHOSEN_KEY,
    JOB,
    per_key,
    per_report,
    per_second,
    percentiles,
    ratio,
    recent_change,
    routed_loss,
    series,
    share,
    total,
)

LAG = f"max by (partition) ({series('lag_records')})"
OUTAGES = total("expert_outages", by="expert")
KEY_LOSS = ratio(recent_change("learner_loss"), recent_change("learner_rounds"))

KEEPING_UP: list[list[Panel]] = [
    [
        figure("Workers", "none", "Workers that answer Prometheus.", f"sum(up{{{JOB}}})"),
        figure("Throughput", "ops", "Events turned into committed decisions each second.", per_second("events_total")),
        figure("Lag", "short", "Events that wait on Kafka, over all partitions.", f"sum({LAG})"),
        figure(
            "Since last progress",
            "s",
            "How long ago the slowest worker committed, restored, or confirmed that it has nothing to do.",
            f"time() - min({series('last_progress_timestamp_seconds')})",
            red_from=60,
        ),
    ],
    [
        graph(
            "Events",
            "ops",
            "Accepted events each second, by action.",
            {"{{event}}": per_second("events_total", by="event")},
            stacked=True,
        ),
        graph(
            "Lag by partition",
            "short",
            "Events that wait. If all lines rise, add workers. If one does, it holds a busy key or its worker is slow.",
            {"partition {{partition}}": LAG},
        ),
        graph(
            "Decision latency",
            "s",
            "From an event's timestamp to the commit of its decision, so time spent waiting on Kafka counts.",
            percentiles(per_second("decision_latency_seconds_bucket", by="le")),
        ),
    ],
]

HELPING: list[list[Panel]] = [
    [
        graph(
            "Traffic by expert",
            "percentunit",
            "Each expert's share of the losses and failures that were reported, over all routers. The less busy "
            "names are counted together as (other).",
            {"{{expert}}": share(per_second("expert_reports_total", by="expert"), per_second("expert_reports_total"))},
            stacked=True,
        ),
        graph(
            "Loss by expert",
            "short",
            "Mean loss over all routers, with failures at what they counted as. Routing helps if its line stays near "
            "the lowest, or under that of the expert you would otherwise use. Each expert is judged on the requests "
            "that it got, which with a context are those that suit it. If routers differ in units, see one key's.",
            {"{{expert}}": routed_loss(by="expert"), "as routed": routed_loss()},
        ),
        graph(
            "Failures by expert",
            "percentunit",
            "The share of each expert's reports that were failures, over all routers.",
            {"{{expert}}": ratio(*(per_second(f"expert_{n}_total", by="expert") for n in ("failures", "reports")))},
        ),
        graph(
            "Outages",
            "short",
            "Routers for which an expert has gone silent, or suddenly got much worse, and has not mended. These "
            "times are marked on every graph.",
            {"{{expert}}": OUTAGES},
        ),
    ],
    [
        graph(
            "The key's traffic",
            "percentunit",
            "Each expert's share of the chosen key's reports. This line of panels needs the rule adaptive.",
            {
                "{{expert}}": share(
                    recent_change("learner_expert_reports", by="expert"), recent_change("learner_rounds")
                )
            },
            stacked=True,
        ),
        graph(
            "The key's loss",
            "short",
            "Each expert's mean loss on the chosen key's latest requests, beside the router's own.",
            {"{{expert}}": per_report("learner_expert_loss"), "as routed": KEY_LOSS},
        ),
        graph(
            "The key's failures",
            "percentunit",
            "The share of each expert's reports that were failures, for the chosen key.",
            {"{{expert}}": per_report("learner_expert_failures")},
        ),
        graph(
            "The key's outages",
            "none",
            "1 while the chosen key's router holds an expert to be down.",
            {"{{expert}}": per_key("learner_expert_down", CHOSEN_KEY, by="expert")},
        ),
    ],
]

LEARNING: list[list[Panel]] = [
    [
        figure("Learners", "short", "Learners on all workers. Each key has one.", total("learners")),
        figure(
            "Over their bound",
            "short",
            "Learners whose regret is above its proven bound. No data can cause that, so anything but 0 is a fault.",
            total("learners_over_bound"),
            red_from=1,
        ),
        figure("Awaiting feedback", "short", "Decisions remembered under an id.", total("pending_decisions")),
    ],
    [
        graph(
            "Regret / bound",
            "percentunit",
            "Regret is how much more a learner lost than its best single expert. Its bound is the most that it can be. "
            "Anything up to 100% is as promised. Percentiles over all learners that have a bound, read from buckets.",
            percentiles(total("regret_to_bound_ratio", by="le")),
        ),
        graph(
            "Regret / loss",
            "percentunit",
            "The share of its loss that a learner would have saved by always following its best expert. It falls as "
            "learners learn, and covers routing and blending, which have no bound. Percentiles, read from buckets.",
            percentiles(total("regret_to_loss_ratio", by="le")),
        ),
        graph(
            "Learners by kind",
            "short",
            "A learner's first feedback fixes its kind. Undecided ones have only been asked.",
            {"{{kind}}": total("learners", by="kind")},
            stacked=True,
        ),
    ],
    [
        ranking(
            "Worst keys by regret / bound",
            "percentunit",
            "The keys nearest to their bound, among those that workers report. Click one to show it below.",
            f"{per_key('learner_regret')} / ({per_key('learner_regret_bound')} > 0)",
            red_from=1,
        ),
        ranking(
            "Worst keys by regret / loss",
            "percentunit",
            "The keys furthest behind their best expert, among those that workers report. Young keys rank high; one "
            "that stays here is not learning. Click one to show it below.",
            f"{per_key('learner_regret')} / (abs({per_key('learner_loss')}) > 0)",
        ),
    ],
]

ONE_KEY: list[list[Panel]] = [
    [
        graph(
            "Weights",
            "percentunit",
            "The leading experts' probabilities or shares of the blend; for a matrix learner, its eigenvalues. If a "
            "key is not in the list at the top, start the workers with --watch KEY.",
            {"{{expert}}": per_key("learner_probability", CHOSEN_KEY, by="expert")},
            stacked=True,
        ),
        graph(
            "Recent loss per round",
            "short",
            "The mean loss of the latest rounds, in the sender's units. Blank while no feedback arrives.",
            {"loss": KEY_LOSS},
        ),
    ],
    [
        graph(
            "Regret and bound",
            "short",
            "How much more this key lost than its best single expert, in the sender's units. A line that flattens or "
            "falls means that it has learnt. Routing and blending have no bound.",
            {"regret": per_key("learner_regret", CHOSEN_KEY), "bound": per_key("learner_regret_bound", CHOSEN_KEY)},
        ),
        graph(
            "Entropy",
            "suffix: nats",
            "How undecided the learner is: 0 with all weight on one expert, ln n with n experts weighted equally.",
            {"entropy": per_key("learner_entropy", CHOSEN_KEY)},
        ),
    ],
]

REJECTIONS: list[list[Panel]] = [
    [
        graph(
            "Rejections",
            "ops",
            "Events that changed nothing, by reason. `regretd tail --rejected` prints each with its remedy.",
            {"{{reason}}": per_second("rejected_events_total", by="reason")},
            stacked=True,
        ),
        graph(
            "Evicted decisions",
            "ops",
            "Remembered decisions dropped before their feedback came, because a learner reached max_pending.",
            {"evicted": per_second("evicted_decisions_total")},
        ),
        graph(
            "Rerouted events",
            "ops",
            "Events that came on another partition than their key's, and took an extra hop. Harmless but slower: "
            "librdkafka producers avoid it with partitioner=murmur2_random.",
            {"rerouted": per_second("rerouted_events_total")},
        ),
    ]
]

RECOVERY: list[list[Panel]] = [
    [
        graph(
            "Partitions",
            "short",
            "Partitions by state. One that is restoring makes no decisions until its learners are read back.",
            {"{{state}}": total("partitions", by="state")},
            stacked=True,
        ),
        graph(
            "Left to restore",
            "short",
            "Records of the state topic that each worker has yet to read. It should fall to 0 after a rebalance.",
            {"{{instance}}": total("restore_remaining_records", by="instance")},
        ),
        graph(
            "Transactions",
            "ops",
            "An aborted transaction's events are read again, so nothing is lost. A few are normal in a rebalance.",
            {"{{outcome}}": per_second("transactions_total", by="outcome")},
        ),
        graph(
            "State",
            "bytes",
            "The stored size of each worker's learners. Its memory and its time to restore grow with this.",
            {"{{instance}}": total("state_bytes", by="instance")},
        ),
    ]
]

SECTIONS = {
    "Is it keeping up?": KEEPING_UP,
    "Is it helping?": HELPING,
    "Is it learning?": LEARNING,
    "The chosen key": ONE_KEY,
    "What is rejected, dropped or rerouted?": REJECTIONS,
    "Recovery": RECOVERY,
}
