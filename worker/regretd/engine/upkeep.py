"""`retire`, `configure`, `restore` and `delete`: Python prepares the learner, and the kernel then answers."""

from dataclasses import replace

import numpy as np

from regretd.contract.events import MOST_FIELDS
from regretd.contract.rejections import shown
from regretd.contract.state import ANNEX, SEPARATOR
from regretd.engine import backup, records
from regretd.engine.case import Case
from regretd.engine.records import SERIAL, Record
from regretd.engine.reshaping import check_settings, check_size, install, unknown_learner
from regretd.errors import BadEvent
from regretd.learning import layout as at

_MOST_BLAMED = 2**27  # Evicted requests times experts, in one event: a second or two


def prepare(case: Case) -> None:
    {"retire": _retire, "configure": _configure, "restore": _restore, "delete": _delete}[case.action](case)
    case.work.prepared = True


def _existing(case: Case) -> Record:
    if not case.stored:
        raise unknown_learner(case)
    check_settings(case, case.record)
    return case.record


def _retire(case: Case) -> None:
    record, leaving = _existing(case), {name.encode(errors="surrogatepass"): name for name in case.given}
    if not record.names:
        raise BadEvent("wrong_shape", "retire needs named experts; in a list, send null for one that is absent")
    known = record.names.split(SEPARATOR)[:-1]
    if strangers := set(leaving).difference(known):
        stranger = next(name for encoded, name in leaving.items() if encoded in strangers)
        raise BadEvent("wrong_shape", f"retire has {shown(stranger)}; use this learner's experts, {case.known()}")
    staying = [position for position, name in enumerate(known) if name not in leaving]
    if not staying:
        raise BadEvent("wrong_shape", f"retire has {shown(case.given)}, which leaves no expert; use delete")
    if leaving:
        header, names = record.profile.rule.header, SEPARATOR.join([*(known[position] for position in staying), b""])
        row = np.append(record.row[:header], record.row[header:].reshape(-1, record.size)[:, staying])
        row[at.THEOREM] = at.VOID
        tags = (record.tags if len(record.tags) else np.arange(record.size + 1.0))[[*staying, -1]]
        profile = record.profile.after(retiring=leaving.values())
        install(case, replace(record, profile=profile, size=len(staying), row=row, tags=tags, names=names), True)


def _configure(case: Case) -> None:
    record = _existing(case)
    profile = record.profile.configured(case.given)
    evicted = case.table.count_members(case.key) - profile.settings.max_pending
    most = _MOST_BLAMED // record.size // (MOST_FIELDS if profile.rule.route else 1)
    if profile.blames and evicted > most:
        fact = f"max_pending would blame {evicted} requests at once"
        raise BadEvent("too_large", f"{fact}; lower it by at most {most} at a time")
    if profile.settings.half_life != record.profile.settings.half_life and record.row[at.ROUNDS]:
        record.row[at.THEOREM] = at.VOID
    install(case, replace(record, profile=profile))


def _restore(case: Case) -> None:
    exported, table = case.given, case.table
    if "learner" in exported:
        record = backup.read_learner(exported["learner"])
        check_size(case, record.profile.kind, record.size, record.names.split(SEPARATOR))
        check_settings(case, record)
    elif exported:
        record = _existing(case)
    else:
        raise BadEvent("malformed", "restore is empty; send a line of `regretd export` as it stands")
    pending, contexts = (backup.read_members(part, exported.get(part, {}), record) for part in ("pending", "contexts"))

    if "learner" in exported:
        for key in table.dependents(case.key):
            table.put(key, None)
            case.work.spent += 1000
        install(case, record)
    for name, _ in pending:
        case.check_name("the id", name)
    _add_members(case, "pending", case.key, pending, record.profile.settings.max_pending)
    _add_members(case, "contexts", case.key + ANNEX, contexts, record.profile.settings.max_contexts)


def _add_members(case: Case, part: str, owner: bytes, members: list[tuple[bytes, bytes]], most: int) -> None:
    table, newest = case.table, case.table.newest_member(owner)
    if members and newest and records.decode_request(members[0][1])[SERIAL] <= records.decode_request(newest)[SERIAL]:
        raise BadEvent("duplicate", f"restore.{part} is no newer than what the learner remembers; send each line once")
    room = most - table.count_members(owner)
    for count, (name, value) in enumerate(members):
        key = owner + SEPARATOR + name
        if len(key) + len(value) > case.limits.max_record_bytes:
            raise case.oversize(len(key) + len(value))
        if table.entries.size_bytes >= case.limits.max_state_bytes:
            raise case.full()
        if count >= room or table.get(key):
            fact = f"the learner has no place for {shown(name.decode(errors='replace'))} of restore.{part}"
            raise BadEvent("duplicate", f"{fact}; send each line once")
        table.put(key, value)


def _delete(case: Case) -> None:
    if not case.given:
        raise BadEvent("malformed", "delete is false; send true, or leave it out")
    _existing(case)
