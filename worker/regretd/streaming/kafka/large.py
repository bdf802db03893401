"""A batch that is too large to be held whole, read a few megabytes at a time."""

from collections.abc import Iterator

import numpy as np

from regretd.errors import BadEvent
from regretd.jit import Integers, Octets
from regretd.streaming.kafka import framing as f
from regretd.streaming.kafka.codecs import pieces

AT_ONCE_BYTES = 4 * 2**20
MALFORMED = "is not in Kafka's message format 2; check the producer"
_SNAPPY_ROOM = 4  # Times the limit on a record


def piecemeal(body: bytes, batch: Integers, most_bytes: int) -> Iterator[tuple[Octets, Integers] | int]:
    """Some records' bytes and what `walk` finds in them; or the offset of one that has more than `most_bytes`."""
    source, held = pieces(int(batch[f.ATTRIBUTES]) & f.CODEC_BITS, body, _SNAPPY_ROOM * most_bytes), b""
    least = int(batch[f.BASE_OFFSET])
    while held := _filled(held, source, AT_ONCE_BYTES):
        end, delta = f.first_record(np.frombuffer(held, np.uint8))
        if end > most_bytes:
            if not least <= (offset := int(batch[f.BASE_OFFSET]) + delta) < batch[f.NEXT_OFFSET]:
                raise BadEvent("malformed", MALFORMED)
            yield offset
            while held and end >= len(held):
                end, held = end - len(held), next(source, b"")
            least = offset + 1
        else:
            data, part = np.frombuffer(held := _filled(held, source, end), np.uint8), batch.copy()
            count, end = f.whole_records(data)
            part[[f.START, f.END, f.COUNT]] = 0, end, count
            spans = np.empty((f.RECORD_FIELDS, count), np.int64)
            if not (count and f.walk(data, part[None], spans)) or spans[f.OFFSET, 0] < least:
                raise BadEvent("malformed", MALFORMED)
            yield data, spans
            least = int(spans[f.OFFSET, -1]) + 1
        held = held[end:]


def _filled(held: bytes, source: Iterator[bytes], wanted: int) -> bytes:
    parts, size = [held], len(held)
    while size < wanted and (piece := next(source, b"")):
        parts.append(piece)
        size += len(piece)
    return b"".join(parts)
