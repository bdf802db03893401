"""From experts' positions to their names, in many stored learners at once."""

from regretd.engine import text
from regretd.engine.column import NULL, Column
from regretd.engine.records import head_of, names_of, names_start
from regretd.jit import Integers, Octets, kernel
from regretd.jit.memory import part
from regretd.learning import layout as at


def expert_names(data: Octets, starts: Integers, positions: Integers) -> list[bytes | None]:
    """Of one expert in each of the records that start there. In a list it is its position, and for RETIRED None."""
    column = Column.over(data, starts.copy(), positions.copy())
    _find_names(column.data, column.starts, column.lengths)
    if (column.lengths[positions != at.RETIRED] != NULL).all():
        return column.tolist()
    pairs = zip(column.tolist(), positions.tolist(), strict=True)
    return [b"%d" % position if name is None and position != at.RETIRED else name for name, position in pairs]


@kernel
def _find_names(data: Octets, starts: Integers, lengths: Integers) -> None:
    """Turn each record's start and expert's position into the start and length of its name."""
    for i in range(len(starts)):
        record, position, start = part(data, starts[i], len(data) - starts[i]), lengths[i], 0
        names, lengths[i] = names_of(record), NULL
        if len(names) and position != at.RETIRED:
            for _ in range(position):
                start = text.end_of(names, start) + 1
            starts[i], lengths[i] = starts[i] + names_start(head_of(record)) + start, text.end_of(names, start) - start
