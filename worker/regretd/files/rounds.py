"""A table's rows as numbers, and the events that they stand for."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import orjson
from numpy.typing import NDArray

from regretd.files.batch import Batch

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Rounds:
    file: str
    lines: list[int]
    keys: list[bytes]
    ids: list[str] | None  # "" where a row has none
    action: Literal["losses", "vector", "forecasts"]
    experts: list[str]
    cells: Floats  # a row for each round; NaN where the expert is absent
    outcomes: Floats | None
    context: dict[str, list[str | None]]  # by field

    def events(self) -> Batch:
        """One event a row, in JSON. Filling in a template is several times quicker than encoding a dict a row."""
        if self.action == "vector":
            cells = b"[%b]" % b",".join([b"%b"] * len(self.experts))
        else:
            cells = b"{%b}" % b",".join(orjson.dumps(name).replace(b"%", b"%%") + b":%b" for name in self.experts)
        template = b'{"%b":%b' % (self.action.encode(), cells)
        columns = [_json_numbers(column) for column in self.cells.T]
        if self.outcomes is not None:
            columns.append([b"" if text == b"null" else b',"outcome":' + text for text in _json_numbers(self.outcomes)])
            template += b"%b"
        if self.ids is not None:
            columns.append([b',"id":' + orjson.dumps(text) if text else b"" for text in self.ids])
            template += b"%b"
        template += b"}"
        return Batch(self.file, self.lines, self.keys, [template % row for row in zip(*columns, strict=True)])


def _json_numbers(column: Floats) -> list[bytes]:
    return orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
