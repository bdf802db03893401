"""`retire`, `configure`, `restore` and `delete`."""

from functools import partial

from regretd.contract.events import Parsed
from regretd.contract.rejections import shown
from regretd.engine import backup
from regretd.engine.actions.routing import evict
from regretd.engine.admission import admit_existing, check_settings, check_size
from regretd.engine.forms import Move, form_of
from regretd.engine.workbench import Learner, Spoiled, Workbench
from regretd.errors import BadEvent
from regretd.learning import layout as at
from regretd.learning import rows

RETIRE = Move("retire", at.REPORT)
CONFIGURE = Move("configure", at.REPORT)
RESTORE = Move("restore", at.REPORT)
DELETE = Move("delete", at.SKIP)


def retire(bench: Workbench, learner: Learner, event: Parsed) -> None:
    before = admit_existing(bench, learner, event)
    if not before.names:
        raise BadEvent("wrong_shape", "retire needs named experts; in a list, send null for one that is absent")
    leaving = set(before.locate("retire", event["retire"]))
    if len(leaving) == before.size:
        raise BadEvent("wrong_shape", f"retire has {shown(event['retire'])}, which leaves no expert; use delete")
    profile = before.but(experts=tuple(name for i, name in enumerate(before.names) if i not in leaving))
    if leaving:
        staying = [i not in leaving for i in range(before.size)]
        bench.install(learner, profile, rows.retire(bench.row(learner), staying).tobytes())
        bench.memos(learner).rewrite(partial(rows.retire_from_memo, staying=staying))
    bench.play(learner, profile, RETIRE)


def configure(bench: Workbench, learner: Learner, event: Parsed) -> None:
    before = admit_existing(bench, learner, event)
    profile, row = before.but(asked=before.asked.model_copy(update=event["configure"])), bench.row(learner)
    if profile.settings.half_life != before.settings.half_life and row[at.ROUNDS]:
        row[at.THEOREM] = at.VOID
    bench.install(learner, profile, row.tobytes())
    evict(bench, learner, profile.settings.max_pending)
    bench.play(learner, learner.profile or profile, CONFIGURE)


def restore(bench: Workbench, learner: Learner, event: Parsed) -> None:
    exported, memos = event["restore"], bench.memos(learner)
    if "learner" in exported:
        row, profile, sources = backup.read_learner(exported["learner"])
        check_size(bench, profile.kind, profile.size, profile.names)
        check_settings(profile, event.get("settings"))
    elif "pending" in exported:
        profile = admit_existing(bench, learner, event)
        row = bench.row(learner)
    else:
        raise BadEvent("malformed", "restore is empty; send a line of `regretd export` as it stands")
    pending = backup.read_memos(exported.get("pending", {}), profile, row)
    newest = memos.newest_serial() if "learner" not in exported else 0
    if pending and pending[0][1][at.SERIAL] <= newest:
        raise BadEvent("duplicate", "restore.pending is no newer than what the learner remembers; send each line once")

    try:
        if "learner" in exported:
            bench.remove(learner)
            bench.install(learner, profile, row.tobytes())
            bench.set_sources(learner, sources)
        for name, memo in pending:
            request = bench.check_name("the id", name)
            bench.check_room(memos.overhead_bytes + len(request) + memo.nbytes)
            if request in memos or memos.count >= profile.settings.max_pending:
                raise BadEvent("duplicate", f"the learner has no place for the id {shown(name)}; send each line once")
            memos.add(request, bench.tape.place(memo.tobytes()), memo.nbytes)
    except BadEvent as fault:
        raise Spoiled(fault) from fault
    bench.play(learner, profile, RESTORE)


def delete(bench: Workbench, learner: Learner, event: Parsed) -> None:
    if not event["delete"]:
        raise BadEvent("malformed", "delete is false; send true, or leave it out")
    bench.tape.queue(form_of(admit_existing(bench, learner, event), DELETE), learner.row, b"", at.NO_MEMO)
    bench.remove(learner)
