"""regretd's main job on Quix Streams, exactly once, with regretd's own kernels. Arguments: BROKERS NAME INPUT_TOPIC."""

import sys
from typing import Any

import numpy as np
from quixstreams import Application, State, message_context

from regretd.jit import Floats, kernel
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round
from regretd.learning.rules import tracking

EXPERTS, RULE = 10, tracking.RULES[0]
PLAN, ROUND = np.zeros(1, at.PLAN)[0], Round()
PLAN["numbers"], PLAN["decay"] = RULE.header, 1


@kernel
def play(row: Floats, plan: Plan, round: Round, losses: Floats, p: Floats) -> tuple[int, int, float, float, float]:
    round.losses = losses
    tracking.learn(row, plan, round, p)
    tracking.bound(row, plan, len(p))
    regret = row[at.REGRET] = core.extremes(core.vector(row, plan, len(p), 1))[1]
    return int(row[at.ROUNDS]) + 1, core.draw(row, p), row[at.LOSS], regret, row[at.BOUND]


def decide(event: dict[str, Any], key: str, timestamp: int, headers: object, state: State) -> dict[str, Any]:
    stored = state.get_bytes("row")
    row = np.frombuffer(stored).copy() if stored else np.zeros(RULE.row_length(EXPERTS))
    p = np.empty(EXPERTS)
    next_round, choice, total_loss, regret, bound = play(row, PLAN, ROUND, np.array(event["losses"]), p)
    state.set_bytes("row", row.tobytes())
    distribution, origin = p.tolist(), message_context()
    return {
        "key": key,
        "event": "losses",
        "rule": RULE.name,
        "round": next_round,
        "choice": choice,
        "probability": distribution[choice],
        "distribution": distribution,
        "total_loss": total_loss,
        "regret": regret,
        "bound": bound,
        "partition": origin.partition,
        "offset": origin.offset,
    }


def main(brokers: str, name: str, input_topic: str) -> None:
    application = Application(
        brokers,
        consumer_group=name,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=0.1,
        loglevel="WARNING",
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        producer_extra_config={"linger.ms": 20, "retry.backoff.ms": 2, "queue.buffering.max.messages": 2_000_000},
    )
    events = application.dataframe(application.topic(input_topic, key_deserializer="str"))
    decisions = application.topic(f"{name}-decisions", key_serializer="str")
    events.apply(decide, stateful=True, metadata=True).to_topic(decisions)
    application.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
