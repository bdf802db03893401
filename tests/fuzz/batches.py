"""Any fetch gives runs that follow on from each other, with every record inside its run and its buffer."""

import contextlib

from regretd.errors import Interrupted
from tests.support.record_batches import CODECS, HEADER, altered, batch, decoded

RECORDS = [(0, 1, b"key", b"value", [("header", b"h")]), (2, 5, None, b"v" * 70, []), (3, 1, b"", None, [])]


def spliced(source, data):
    at = source.ConsumeIntInRange(0, len(data))
    new = source.ConsumeBytes(source.ConsumeIntInRange(0, 12))
    return data[:at] + new + data[at + source.PickValueInList([len(new), 0, 1]) :]


def check(source):
    fetch = b""
    for base in range(0, 4 * source.ConsumeIntInRange(1, 3), 4):
        sound = batch(base, RECORDS, producer=source.ConsumeIntInRange(-1, 1))
        codec, compress = source.PickValueInList([(0, bytes), *CODECS.values()])
        body = spliced(source, compress(spliced(source, sound[HEADER:])))
        # The broker itself sets the base offset, the length and the format.
        header = (sound[:17] + spliced(source, sound[17:HEADER]) + bytes(1))[:HEADER]
        fetch += altered(header, codec, body)
    fetch += source.ConsumeBytes(source.ConsumeIntInRange(0, 80))

    offset = source.ConsumeIntInRange(0, 8)
    with contextlib.suppress(Interrupted):  # A wrong CRC
        for run in decoded(fetch, offset, [(0, 1)] * source.ConsumeBool(), 4096):
            assert offset <= run.offset < run.next_offset
            assert all(run.offset <= each < run.next_offset for each in run.records.offsets.tolist())
            for column in (run.records.keys, run.records.values):
                assert (column.starts + column.lengths <= len(column.data)).all()
                column.lines()
            offset = run.next_offset
