"""Running every kernel once. A worker does so before it joins, or it would compile while its group waited."""

import contextlib
import subprocess
import sys

import numpy as np
from kafka.record.memory_records import MemoryRecordsBuilder

from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine import actions, entries, records, running, seals, summary
from regretd.engine.decoding import Decoder
from regretd.engine.engine import Engine
from regretd.engine.naming import expert_names
from regretd.engine.outages import outages
from regretd.engine.table import Table
from regretd.errors import RegretdError
from regretd.jit.structs import address_of, compiled
from regretd.learning.rule import all_rules
from regretd.streaming.homes import homes_of
from regretd.streaming.kafka import batches, framing
from regretd.streaming.stream import Stream


def warm_up() -> None:
    """With an empty cache, a second process compiles the rules into it meanwhile. If it fails, this one does."""
    compiled(running.abandon)
    cache = running.abandon.stats  # type: ignore[attr-defined]
    command = [sys.executable, "-P", "-c", f"from {__name__} import load_rules; load_rules()"]
    is_cold = cache.cache_misses and cache.cache_path
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) if is_cold else contextlib.nullcontext():
        for action in actions.KERNELS:
            actions.load(action)
        for kernel in (entries.get, running.accept, running.begin_alone):
            compiled(kernel)
        table = _run_an_event()
    load_rules()
    _summarize(table)


def load_rules() -> None:
    for rule in all_rules().values():
        for function in rule.kernels.values():
            address_of(function)


def _run_an_event() -> Table:
    batch = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=2**20)
    batch.append(0, b"key", b'{"ask": {"experts": 2}, "id": "request"}')
    batch.close()
    [fetched] = batches.decode((Stream.INPUT, 0), 0, bytes(batch.buffer()), (), 2**20)
    keys, engine, restored = fetched.records.keys, Engine(LearnerSettings(), Limits()), Table()
    engine.decoder = Decoder(engine.limits, patience=0)
    homes_of(keys, 1)
    framing.first_record(keys.data)  # Only a huge batch needs these two.
    framing.whole_records(keys.data)
    for results in engine.process(keys, fetched.records.values):
        if results.rejections:
            raise RegretdError(f"regretd cannot run on this installation: {results.rejections[0][1].message}")
        results.decisions.lines()
        list(batches.frame([(keys, results.decisions)], 2**20))
    keys, values = engine.table.changes()
    restored.load(keys, seals.unseal(keys, seals.seal(keys, values))[0])
    restored.sort_members(records.serials)
    restored.grow("buckets")
    return restored


def _summarize(table: Table) -> None:
    """As a commit's tally and a scrape do."""
    keys, learners = table.columns()
    summary.digests(keys, table.entries.seed)
    summary.weights(records.Record.decode(learners[0] or b""))
    expert_names(learners.data, learners.starts, np.zeros(1, np.int64))
    outages(learners)
