"""What each release stored, taken over on a real broker."""

import json

from regretd.contract.state import CHECKPOINT_KEY, HEADER
from tests.contract.test_stored_state import assert_as_stored, every_format, records
from tests.support.inline import work
from tests.support.stored import seal, unseal


@every_format
def test_a_worker_takes_over_a_state_topic_and_goes_on(pipeline, stored):
    pipeline.create_topic("losses", 1)
    pipeline.send([("none", {"delete": True})])
    work(pipeline, 1)
    # The checkpoint keeps its format and its count, but must speak of this cluster.
    state = records(stored)
    old, ours = (
        unseal(CHECKPOINT_KEY, each) for each in (state[CHECKPOINT_KEY], pipeline.messages("state", 1)[-1].value())
    )
    fields = json.loads(ours[HEADER.size :]) | {"records": json.loads(old[HEADER.size :])["records"]}
    state[CHECKPOINT_KEY] = seal(CHECKPOINT_KEY, old[: HEADER.size] + json.dumps(fields).encode())
    pipeline.send(state.items(), "state")

    events = [(None, event) for event in stored["events"]]
    for half in (events[:50], events[50:]):  # The second restore meets both formats.
        pipeline.send(half)
        work(pipeline, len(half))
    rejected = sum(isinstance(outcome, str) for outcome in stored["outcomes"])
    outcomes = {each["offset"]: each["reason"] for each in pipeline.rejections(1 + rejected)[1:]}
    for decision in pipeline.decisions(len(events) - rejected):
        del decision["partition"]
        outcomes[decision.pop("offset")] = decision
    assert_as_stored([outcomes[offset] for offset in sorted(outcomes)], stored)
