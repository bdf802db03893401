"""What can be wrong between a partition's state and the cluster. A worker refuses; `regretd reset` mends."""

from typing import NamedTuple

from regretd.contract.rejections import shown
from regretd.contract.state import Checkpoint, NewerFormat
from regretd.errors import Refusal
from regretd.streaming.log import Survey
from regretd.streaming.replica import Replica
from regretd.streaming.stream import EVENT_STREAMS, Stream


class Finding(NamedTuple):
    cause: str
    mend: str | None  # What `regretd reset` would do, if anything short of starting over helps


def refusal(findings: list[Finding], group: str) -> Refusal:
    cause, mend = min(findings, key=lambda finding: finding.mend is not None)  # First, what reset cannot mend
    more = f" (and {len(findings) - 1} more)" if len(findings) > 1 else ""
    if mend is None:
        return Refusal(f"{cause}{more}. `regretd reset --name {group} --start-over` would discard every learner")
    advice = f"Stop the workers and run `regretd reset --name {group}` with their other settings"
    return Refusal(f"{cause}{more}. {advice}, which would {mend}")


def damage(replica: Replica) -> list[Finding]:
    return [
        Finding(
            f"the state record {shown(key.decode(errors='replace'))} cannot be read: {error}",
            None if isinstance(error, NewerFormat) else "delete it",
        )
        for key, error in replica.damaged.items()
    ]


def trespass(replica: Replica, group: str) -> list[Finding]:
    """Unlike other findings, this one holds even while the state is still being written."""
    if not replica.checkpoint or replica.checkpoint.group == group:
        return []
    cause = f"the state topic belongs to the group {shown(replica.checkpoint.group)}, and each group needs its own"
    return [Finding(f"{cause}: check --name and --state-topic", f"hand it to the group {group}")]


def examine(partition: int, replica: Replica, survey: Survey) -> tuple[Checkpoint, list[Finding]]:
    """The checkpoint to go on from, with every finding mended."""
    stored, records = replica.checkpoint, len(replica.table)
    findings = trespass(replica, survey.group) + damage(replica)
    if stored and stored.homes != survey.homes:
        cause = f"keys were spread over {stored.homes} partitions, but the rerouted topic now has {survey.homes}"
        findings.append(Finding(f"{cause}: create it again with {stored.homes}, or move with `regretd export`", None))
    if stored and stored.records != records and not replica.damaged:
        cause = f"the state holds {records} records, where {stored.records} were committed"
        findings.append(Finding(cause, "go on with those that are there"))
    if not stored and records:
        findings.append(Finding("the state has learners but no checkpoint", "go on from the group's offsets"))

    offsets = {stream: _offset(partition, stream, replica, survey, findings) for stream in EVENT_STREAMS}
    mended = Checkpoint(
        group=survey.group,
        input_id=survey.topic_ids[Stream.INPUT],
        input_offset=offsets[Stream.INPUT],
        rerouted_id=survey.topic_ids[Stream.REROUTED],
        rerouted_offset=offsets[Stream.REROUTED],
        homes=survey.homes,
        records=records,
    )
    return mended, [Finding(f"partition {partition}: {cause}", mend) for cause, mend in findings]


def offset_in(checkpoint: Checkpoint, stream: Stream) -> int:
    return checkpoint.input_offset if stream is Stream.INPUT else checkpoint.rerouted_offset


def _offset(partition: int, stream: Stream, replica: Replica, survey: Survey, findings: list[Finding]) -> int:
    place, topic, stored = (stream, partition), f"the {stream.name.lower()} topic", replica.checkpoint
    if place not in survey.starts:  # A partition added later has no rerouted twin.
        return 0
    start, committed = survey.starts[place], survey.group_offsets.get(place)
    if stored and survey.topic_ids[stream] != (stored.input_id if stream is Stream.INPUT else stored.rerouted_id):
        findings.append(Finding(f"{topic} was deleted and created again", "read the new one from its start"))
        return start

    if not stored and committed == 0 and (Stream.REROUTED, partition) not in survey.group_offsets:
        return start  # As `regretd reset --start-over` leaves it. A worker commits both offsets.

    offset = offset_in(stored, stream) if stored else start
    if committed is None and not stored and stream is Stream.INPUT and survey.orphaned:
        cause = "there are decisions already, but the state and the group's offsets are gone"
        findings.append(Finding(cause, "decide on all that is in the input topic, with new learners"))
    elif committed is not None and not stored and stream is Stream.INPUT:
        cause = f"the group has read {topic} to offset {committed}, but the state is gone"
        findings.append(Finding(cause, "go on from there, with new learners in place of the lost ones"))
    elif committed is not None and stored and committed > offset:
        cause = f"the group has read {topic} to offset {committed}, but the state reflects it only to {offset}"
        findings.append(Finding(cause, "skip the events between"))
    if committed is not None and (not stored or committed > offset):
        offset = committed

    # State that was written after the survey may well reflect events that came after it.
    if offset > (end := survey.ends[place]) and replica.offset <= survey.ends[Stream.STATE, partition]:
        cause = f"{topic} was read to offset {offset}, but now ends at {end}, so Kafka has lost records"
        findings.append(Finding(cause, "go on from its end"))
        return end
    if offset < start:
        cause = f"offsets {offset} to {start - 1} of {topic} were deleted before they were read"
        findings.append(Finding(cause, "skip them"))
    return max(offset, start)
