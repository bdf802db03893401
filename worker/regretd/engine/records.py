"""The stored format. Kernels work on records as they stand, so that storing or restoring one is a copy.

    a learner   HEAD; its row; its experts' tags; their names; its profile; its sources
    a request   a header; SERIAL, CHOICE and CHANCE; what was served; minus infinity and its notes, if any
    a context   a header; SERIAL; two figures; for a value, the tag and the cell of each expert that it has met

Numbers are little-endian float64. A request refers to experts by tags, which never change, so that `retire` need not
touch it. An expert's tag is its position until one retires; from then on they are stored, followed by the next to give.
A blend's notes are its rule's. An ask's are its context: the length in bytes, and the text, padded with zeros.
A profile is the rule's name, 0xFF, and JSON of the settings in force that differ from _UNSET. Names end with 0xFF,
as do the name and the last seq of each source, oldest first.
"""

import functools
import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson
from pydantic import ValidationError

from regretd.contract.rejections import shown
from regretd.contract.settings import LearnerSettings
from regretd.contract.state import FORMAT, HEADER, SEPARATOR, Damaged, NewerFormat
from regretd.engine import text
from regretd.engine.column import Column
from regretd.engine.profile import CHOICES, RESOLVED, ROUTERS, Profile
from regretd.jit import Floats, Item, Octets, helper, inlined
from regretd.jit.memory import floats, item, part
from regretd.learning import layout as at
from regretd.learning.rule import rule_names

HEAD = np.dtype(
    [("format", "<u2"), ("kind", "u1"), ("parts", "u1"), ("size", "<i4")]
    + [(section, "<i4") for section in ("numbers", "tags", "name_bytes", "profile_bytes")]
    + [("seed", "<i8")]
)
HEAD_BYTES, REQUEST_HEAD_BYTES = HEAD.itemsize, HEADER.size
_HEAD, _STREAM = struct.Struct("<HBB5iq"), HEAD_BYTES + 8 * at.STREAM

SERIAL = 0  # DRAWS when it was served. For a context, one more than that of the last to be written.
CHOICE = 1  # A tag, or NOT_DRAWN
CHANCE = 2  # The choice's probability, or the blend
SERVED = 3  # A number for each tag from 0 on, where infinity and a tag skip to that tag; or rho and a unit vector
FIGURES, CELLS, TAGGED_CELL = 1, 3, 1 + at.CELL

# What a record means by leaving a setting out, whatever the defaults become. A new setting adds its harmless value.
_UNSET = {
    **dict.fromkeys(("epsilon", "range", "half_life", "top", "missing_loss", "shares")),
    "center": False,
    "loss_function": "square",
    "quantile": 0.5,
    "max_pending": 10_000,
    "max_contexts": 200_000,
    "normalize": False,  # But true for a matrix learner
}
MISFIT = "it is damaged: its numbers, experts and settings do not fit together"


@dataclass(slots=True)
class Record:
    """A learner, for the rare changes that Python makes."""

    profile: Profile
    seed: int
    size: int  # Experts, or the dimension
    row: Floats
    names: bytes = b""
    tags: Floats = field(default_factory=lambda: np.zeros(0))
    sources: bytes = b""

    @classmethod
    def decode(cls, value: bytes) -> Record:
        """The value must be `whole`."""
        *_, size, numbers, tags, name_bytes, profile_bytes, seed = _HEAD.unpack_from(value)
        profile, names = check(value), HEAD_BYTES + 8 * (numbers + tags)
        sources = names + name_bytes + profile_bytes
        row = np.frombuffer(value, np.float64, numbers + tags, HEAD_BYTES).copy()
        return cls(
            profile, seed, size, row[:numbers], value[names : names + name_bytes], row[numbers:], value[sources:]
        )

    def encode(self) -> bytes:
        profile, encoded = self.profile, _encoded_profile(self.profile)
        sections = len(self.row), len(self.tags), len(self.names), len(encoded)
        head = _HEAD.pack(FORMAT, profile.kind, profile.parts, self.size, *sections, self.seed)
        return b"".join((head, self.row.data, self.tags.data, self.names, encoded, self.sources))


def check(learner: bytes) -> Profile:
    """Raises unless this release knows its profile, and its row fits that."""
    _, kind, parts, size, numbers, tags, name_bytes, profile_bytes, _ = _HEAD.unpack_from(learner)
    start = HEAD_BYTES + 8 * (numbers + tags) + name_bytes
    profile = _decoded_profile(kind, parts, learner[start : start + profile_bytes])
    if numbers != profile.rule.row_length(size):
        raise Damaged(MISFIT)
    return profile


def outline(learner: bytes) -> bytes:
    """Its kind, size, names and profile, without the numbers and seed that set it apart from other learners."""
    _, kind, parts, size, numbers, tags, name_bytes, profile_bytes, _ = _HEAD.unpack_from(learner)
    start = HEAD_BYTES + 8 * (numbers + tags)
    return b"%c%c%d:%b" % (kind, parts, size, learner[start : start + name_bytes + profile_bytes])


def with_stream(learner: bytes, stream: int) -> bytes:
    return learner[:_STREAM] + struct.pack("<d", stream) + learner[_STREAM + 8 :]


def serials(requests: Column) -> Floats:
    return requests.fields(np.dtype([("header", np.uint64), ("serial", "<f8")]))["serial"]


def encode_request(numbers: bytes) -> bytes:
    return HEADER.pack(FORMAT) + numbers


def decode_request(value: bytes) -> Floats:
    return np.frombuffer(value, np.float64, offset=REQUEST_HEAD_BYTES)


def _unset(kind: int) -> dict[str, Any]:
    return _UNSET | {"normalize": kind == at.MATRIX}


@functools.lru_cache(4096)
def _encoded_profile(profile: Profile) -> bytes:
    settings, asked = profile.settings.model_dump(), profile.asked.model_dump(include={*RESOLVED}, exclude_none=True)
    fields = {name: settings[name] for name, unset in _unset(profile.kind).items() if settings[name] != unset}
    history = {"asked": asked, "chosen": profile.chosen, "retired": profile.retired}
    fields |= {name: value for name, value in history.items() if value}
    return text.joined([settings["rule"]]) + orjson.dumps(fields)


@functools.lru_cache(4096)
def _decoded_profile(kind: int, parts: int, encoded: bytes) -> Profile:
    rule, _, rest = encoded.partition(SEPARATOR)
    try:
        fields = orjson.loads(rest)
        asked, chosen = dict.fromkeys(RESOLVED) | fields.pop("asked", {}), tuple(fields.pop("chosen", ()))
        retired = tuple(map(str, fields.pop("retired", ())))
        fields = _unset(kind) | {"rule": rule.decode()} | fields
        profile = Profile(kind, stored_settings(fields), stored_settings(fields | asked), chosen, parts, retired)
    except ValueError, TypeError, AttributeError:
        raise Damaged(MISFIT) from None
    return checked(profile)


def stored_settings(fields: dict[str, Any]) -> LearnerSettings:
    try:
        return LearnerSettings.model_validate_json(orjson.dumps(fields))
    except ValidationError as error:
        for fault in error.errors():
            if fault["type"] in ("extra_forbidden", "literal_error"):
                raise NewerFormat(f"the setting {shown(fault['loc'][0])} = {shown(fault['input'])}") from None
        raise Damaged(MISFIT) from None


def checked(profile: Profile) -> Profile:
    settings, kind = profile.settings, profile.kind
    if kind >= len(at.KINDS):
        raise NewerFormat(f"the kind {kind}")
    if settings.rule not in rule_names(kind):
        raise NewerFormat(f"the rule {settings.rule} for a {at.KINDS[kind]} learner")
    if (
        profile.parts not in ((1, 2) if kind == at.MATRIX else (1,))
        or (settings.rule == "hedge") != bool(settings.epsilon and settings.range)
        or (settings.epsilon and settings.rule != "hedge")
        or any(name not in CHOICES for name in profile.chosen)
        or (settings.shares and kind not in ROUTERS)
    ):
        raise Damaged(MISFIT)
    return profile


# The same, for kernels.


@inlined
def head_of(record: Octets) -> Item:
    return item(record, HEAD)


@inlined
def row_of(record: Octets) -> Floats:
    return floats(record, HEAD_BYTES, head_of(record).numbers)


@inlined
def tags_of(record: Octets) -> Floats:
    return floats(record, HEAD_BYTES + 8 * head_of(record).numbers, head_of(record).tags)


@inlined
def tag(tags: Floats, position: int) -> float:
    return float(tags[position] if len(tags) else position)


@inlined
def names_start(head: Item) -> int:
    return int(HEAD_BYTES + 8 * (head.numbers + head.tags))


@inlined
def names_of(record: Octets) -> Octets:
    return part(record, names_start(head_of(record)), head_of(record).name_bytes)


@inlined
def profile_of(record: Octets) -> Octets:
    head = head_of(record)
    return part(record, names_start(head) + head.name_bytes, head.profile_bytes)


@inlined
def sources_start(head: Item) -> int:
    return int(names_start(head) + head.name_bytes + head.profile_bytes)


@inlined
def numbers_of(request: Octets) -> Floats:
    return floats(request, REQUEST_HEAD_BYTES, len(request) - REQUEST_HEAD_BYTES >> 3)


@inlined
def begin_member(value: Octets) -> Floats:
    """Write the header of a request or a context, and give the room for its numbers."""
    floats(value, 0, 1)[0], value[0] = 0.0, FORMAT
    return numbers_of(value)


@helper
def whole(key: Octets, value: Octets) -> bool:
    """Whether kernels can walk this record without leaving it."""
    owner_bytes = text.end_of(key, 0)
    if owner_bytes < len(key):
        return not owner_bytes or (len(value) >= REQUEST_HEAD_BYTES + 8 * SERVED and len(value) % 8 == 0)
    if len(value) < HEAD_BYTES:
        return False
    head = head_of(value)
    if min(head.size - 1, head.numbers - at.COMMON, head.name_bytes, head.profile_bytes, head.tags) < 0:
        return False
    if sources_start(head) > len(value) or (head.tags and head.tags != head.size + 1):
        return False
    names, sources = (
        text.count(names_of(value)),
        text.count(part(value, sources_start(head), len(value) - sources_start(head))),
    )
    return bool(names == 0 or (names == head.size and head.kind != at.MATRIX)) and sources >= 0 and sources % 2 == 0
