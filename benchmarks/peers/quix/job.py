"""regretd's main job on Quix Streams, exactly once, with regretd's own kernels. Arguments: BROKERS NAME INPUT_TOPIC."""

import sys
from typing import Any

import numba
import numpy as np
from quixstreams import Application, State, message_context

from regretd.jit import Floats
from regretd.learning import core, experts
from regretd.learning import layout as at

EXPERTS = 10
FORMS = np.zeros(1, at.FORM_DTYPE)
FORMS[["kind", "experts", "decay"]] = (at.EXPERTS, EXPERTS, 1.0)


@numba.njit
def play(row: Floats, losses: Floats, p: Floats) -> tuple[int, int, float, float, float]:
    form, answer = FORMS[0], np.empty(at.ANSWER_HEADER)
    experts.learn(row, form, losses, losses[:0], p)
    row[at.REGRET] = core.extremes(row[at.HEADER :])[1]
    core.report(row, form, answer)
    return int(answer[at.ANSWER_ROUND]), core.draw(row, p), row[at.LOSS], row[at.REGRET], row[at.BOUND]


def decide(event: dict[str, Any], key: str, timestamp: int, headers: object, state: State) -> dict[str, Any]:
    stored = state.get_bytes("row")
    row = np.frombuffer(stored).copy() if stored else np.zeros(at.HEADER + EXPERTS)
    p = np.empty(EXPERTS)
    next_round, choice, total_loss, regret, bound = play(row, np.array(event["losses"]), p)
    state.set_bytes("row", row.tobytes())
    distribution, origin = p.tolist(), message_context()
    return {
        "key": key,
        "event": "losses",
        "rule": "adahedge",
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
