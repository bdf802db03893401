"""Forms: for one move by learners of one profile, what the kernel needs to know and how the decision is written."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import orjson

from regretd.engine.profile import Profile
from regretd.learning import layout as at

# A template is a decision's JSON with holes. They are control characters, which JSON text never holds.
END, NUMBER, INTEGER, NAME, UNUSED, LABEL, ORIGIN = range(7)
_NUMBER, _INTEGER, _NAME, _UNUSED, _LABEL = (bytes([hole]) for hole in (NUMBER, INTEGER, NAME, UNUSED, LABEL))

_LOSS_FUNCTIONS = {"square": at.SQUARE, "absolute": at.ABSOLUTE, "pinball": at.PINBALL}
_LONGEST_NUMBER = 25
_CACHED_SUBSETS = 64


@dataclass(frozen=True, eq=False)
class Move:
    """A sort of step. One with no action gives no decision."""

    action: str | None
    operation: int
    lone_arguments: int = 0
    expert_axes: int = 0  # Its other arguments: none, a vector or a matrix

    @property
    def draws(self) -> bool:
        return self.action in ("losses", "matrix", "vector", "ask")


class Form:
    def __init__(self, profile: Profile, move: Move, offered: Sequence[int] | None = None) -> None:
        settings = profile.settings
        self.profile, self.move = profile, move
        self.offered = range(profile.size) if offered is None else offered
        self.leaders = min(settings.top or 0, len(self.offered))
        self.template = self._template() if move.action else b""
        self.answers = sum(self.template.count(hole) for hole in (NUMBER, INTEGER, NAME, UNUSED))
        names = [orjson.dumps(name) for name in profile.names] if NAME in self.template else []
        self.name_count, self.names = len(names), b"".join(name + b"\0" for name in names)
        longest = max([_LONGEST_NUMBER, *map(len, names)])
        self.most_bytes = len(self.template) + _LONGEST_NUMBER * self.answers + longest * self.template.count(NAME)
        self.work = self.most_bytes + profile.row_bytes  # A rough cost, by which batches are cut
        low, high = profile.range or (0, 0)
        fields = {
            "operation": move.operation,
            "arguments": move.lone_arguments + bool(move.expert_axes) * profile.parts * profile.size**move.expert_axes,
            "answers": self.answers,
            "kind": profile.kind if move.operation != at.SKIP else at.UNDECIDED,
            "experts": profile.size,
            "parts": profile.parts,
            "row_length": profile.row_bytes // 8,
            "leaders": self.leaders,
            "mlpol": profile.kind == at.FORECASTS and settings.rule == "mlpol",
            "centred": settings.center,
            "loss_function": _LOSS_FUNCTIONS[settings.loss_function],
            "quantile": settings.quantile,
            "epsilon": settings.epsilon or 0,
            "low": low,
            "high": high,
            "decay": 2 ** (-1 / settings.half_life) if settings.half_life else 1,
        }
        self.matrix_parts = profile.parts * (fields["kind"] == at.MATRIX)
        self.for_kernel = np.array(tuple(fields[name] for name in at.FORM_DTYPE.names or ()), at.FORM_DTYPE).tobytes()

    def _template(self) -> bytes:
        """Its holes follow the order of an answer's numbers."""
        profile, move = self.profile, self.move
        opening = b'{"key":%b%b,"event":%b' % (_LABEL, _UNUSED, orjson.dumps(move.action))
        if move.operation == at.SKIP:
            return opening
        figures = b',"rule":%b,"round":%b' % (orjson.dumps(profile.settings.rule), _INTEGER)
        figures += b',"total_loss":%b,"regret":%b,"bound":%b' % (_NUMBER, _NUMBER, _NUMBER)

        if profile.kind == at.MATRIX:
            vector = _array([_NUMBER] * profile.size)
            expert, whole = self._entries(vector), self._entries(_array([vector] * profile.size))
            drawn = b'%b,"probability":%b,"choice":%b' % (_UNUSED, _NUMBER, expert)
        else:
            expert, whole = _NAME if profile.names else _INTEGER, self._distribution()
            drawn = b',"choice":%b,"probability":%b' % (expert, _NUMBER)
        if move.action == "forecasts":
            drawn = b'%b,"forecast":%b' % (_UNUSED, _NUMBER)
        elif not move.draws:
            drawn = _UNUSED * (1 + drawn.count(NUMBER))

        if self.leaders:
            leader = b'{"expert":%b,"probability":%b}' % (expert, _NUMBER)
            return opening + figures + drawn + b',"top":' + _array([leader] * self.leaders)
        return opening + figures + drawn + b',"distribution":' + whole

    def _entries(self, part: bytes) -> bytes:
        return part if self.profile.parts == 1 else b'{"re":%b,"im":%b}' % (part, part)

    def _distribution(self) -> bytes:
        if not self.profile.names:
            return _array([_NUMBER] * self.profile.size)
        members = [_UNUSED] * self.profile.size
        for position in self.offered:
            members[position] = b",%b:%b" % (orjson.dumps(self.profile.names[position]), _NUMBER)
        return b"{%b}" % b"".join(members).replace(b",", b"", 1)


def _array(items: list[bytes]) -> bytes:
    return b"[%b]" % b",".join(items)


def form_of(profile: Profile, move: Move, offered: tuple[int, ...] | None = None) -> Form:
    """A cached form. `offered` is sorted positions, or None for all."""
    key = move if offered is None else (move, offered)
    form: Form | None = profile.forms.get(key)
    if form is None:
        form = Form(profile, move, offered)
        if offered is None or len(profile.forms) < _CACHED_SUBSETS:
            profile.forms[key] = form
    return form
