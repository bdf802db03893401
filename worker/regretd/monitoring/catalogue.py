"""Every metric, declared once. docs/metrics.md is generated from this."""

from typing import Literal, NamedTuple

PREFIX = "regretd_"


class Metric(NamedTuple):
    type: Literal["counter", "gauge", "histogram", "untyped"]  # The last for gauge histograms: no gauge may have `le`.
    labels: tuple[str, ...]
    help: str


METRICS = {
    "events_total": Metric("counter", ("event",), "Events that were given a decision."),
    "rejected_events_total": Metric("counter", ("reason",), "Events that were rejected."),
    "rerouted_events_total": Metric("counter", (), "Events that arrived outside their key's home, and were forwarded."),
    "transactions_total": Metric("counter", ("outcome",), "Transactions, committed or aborted (or left in doubt)."),
    "throttled_seconds_total": Metric("counter", (), "Time for which brokers held the worker up, for a quota."),
    "lag_records": Metric("gauge", ("partition",), "Offsets of input and rerouted events not yet dealt with."),
    "decision_latency_seconds": Metric("histogram", (), "From an event's timestamp to the commit of its decision."),
    "pending_decisions": Metric("gauge", (), "Remembered decisions that await their feedback."),
    "evicted_decisions_total": Metric(
        "counter", (), "Remembered decisions dropped for max_pending, or for lack of room."
    ),
    "learners": Metric("gauge", ("kind",), "Learners. One that has only been asked is undecided."),
    "learners_over_bound": Metric("gauge", (), "Learners whose regret is above their bound, which means a fault."),
    "regret_to_bound_ratio": Metric("untyped", ("le",), "Learners with a bound whose regret / bound is at most le."),
    "regret_to_loss_ratio": Metric("untyped", ("le",), "Learners whose regret / |total loss| is at most le."),
    "expert_reports_total": Metric("counter", ("expert",), "Losses and failures that routers learnt of an expert."),
    "expert_failures_total": Metric("counter", ("expert",), "The failures among them, with blamed evictions."),
    "expert_losses_total": Metric("counter", ("expert",), "The sum of its positive losses, failures included."),
    "expert_gains_total": Metric("counter", ("expert",), "Minus the sum of its negative losses."),
    "expert_outages": Metric("gauge", ("expert",), "Routers for which it is down."),
    "learner_regret": Metric("gauge", ("key",), "A learner's regret, in its sender's units."),
    "learner_regret_bound": Metric("gauge", ("key",), "Its bound. Absent where no theorem applies."),
    "learner_loss": Metric("gauge", ("key",), "Its total loss."),
    "learner_rounds": Metric("gauge", ("key",), "Rounds that it has learnt from."),
    "learner_entropy": Metric("gauge", ("key",), "The entropy of its distribution, in nats."),
    "learner_probability": Metric("gauge", ("key", "expert"), "Its five leaders' probabilities, or rho's eigenvalues."),
    "learner_expert_reports": Metric("gauge", ("key", "expert"), "A router's losses and failures of an expert."),
    "learner_expert_failures": Metric("gauge", ("key", "expert"), "The failures among them."),
    "learner_expert_loss": Metric("gauge", ("key", "expert"), "Their total loss, failures included."),
    "learner_expert_down": Metric("gauge", ("key", "expert"), "1 while the expert is down for this router."),
    "partitions": Metric("gauge", ("state",), "This worker's partitions, restoring or running."),
    "restore_remaining_records": Metric("gauge", (), "Offsets of the state topic still to be read."),
    "state_bytes": Metric("gauge", (), "Bytes of committed state."),
    "state_fill_ratio": Metric("gauge", (), "The state of the worker's fullest partition, over its limit."),
    "memory_needed_bytes": Metric("gauge", (), "Memory held, with room for a batch and a copy of a partition."),
    "memory_limit_bytes": Metric("gauge", (), "The most that the worker can have. If it needs more, it stops."),
    "last_progress_timestamp_seconds": Metric(
        "gauge", (), "When the worker last committed, restored some records, or found that it had nothing to do."
    ),
    "build_info": Metric("gauge", ("version",), "Always 1."),
}
