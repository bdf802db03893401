"""A few machine operations that numba lacks, or compiles slowly. Each body says in Python what a kernel gets."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from regretd.jit import Floats, Integers, Item, Octets

_WORD, _OCTET = ir.IntType(64), ir.IntType(8)


class Code:
    """The instructions of one operation, as they are written."""

    def __init__(self, context: Any, builder: Any, typed: Any = None, arguments: Any = ()) -> None:
        self.context, self.builder, self.typed, self.arguments = context, builder, typed, arguments

    def address(self, which: int, start: Any, count: Any) -> Any:
        """Of an element of the array that is argument `which`. NUMBA_BOUNDSCHECK checks that `count` follow."""
        array = self.context.make_array(self.typed.args[which])(self.context, self.builder, self.arguments[which])
        if self.context.enable_boundscheck:
            for index in (start, count, self.builder.add(start, count)):
                cgutils.do_boundscheck(self.context, self.builder, index, self.builder.add(array.nitems, _WORD(1)))
        return self.builder.gep(array.data, [start])

    def array(self, kind: Any, address: Any, count: Any) -> Any:
        array = self.context.make_array(kind)(self.context, self.builder)
        step = _WORD(self.context.get_abi_sizeof(array.data.type.pointee))
        populate_array(array, self.builder.bitcast(address, array.data.type), [count], [step], step, None)
        return array._getvalue()


def primitive[Function: Callable[..., Any]](
    result: Callable[..., Any], emit: Callable[..., Any]
) -> Callable[[Function], Function]:
    """`result` maps the arguments' types to the result's. `emit` takes a Code and the arguments."""

    def register(function: Function) -> Function:
        class Typing(AbstractTemplate):  # type: ignore[misc]
            key = staticmethod(function)
            prefer_literal = True

            def generic(self, given: Any, named: Any) -> Any:
                return signature(result(*given), *(types.int64 if isinstance(t, types.Integer) else t for t in given))

        def lower(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
            value = emit(Code(context, builder, typed, arguments), *arguments)
            return context.get_dummy_value() if typed.return_type is types.none else value

        infer_global(function, types.Function(Typing))
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


def _part(code: Code, array: Any, start: Any, count: Any) -> Any:
    return code.array(code.typed.return_type, code.address(0, start, count), count)


@primitive(lambda array, *_: array.dtype[::1], _part)
def part[Array: NDArray[Any]](array: Array, start: int, count: int) -> Array:
    """A slice, without the clipping. Its type is the same whether or not the array can be written."""
    return array[start : start + count]  # type: ignore[return-value]


def _floats(code: Code, octets: Any, start: Any, count: Any) -> Any:
    return code.array(code.typed.return_type, code.address(0, start, code.builder.mul(count, _WORD(8))), count)


@primitive(lambda *_: types.float64[::1], _floats)
def floats(octets: Octets, start: int, count: int) -> Floats:
    return octets[start : start + 8 * count].view(np.float64)


@primitive(lambda _, kind: kind.dtype, lambda code, *_: code.builder.bitcast(*_item(code)))
def item(octets: Octets, dtype: np.dtype[Any]) -> Item:
    """The fields with which these bytes start."""
    return octets[: dtype.itemsize].view(dtype)[0]


def _item(code: Code) -> tuple[Any, Any]:
    kind = code.typed.return_type
    return code.address(0, _WORD(0), _WORD(kind.size)), code.context.get_value_type(kind)


def _word(code: Code, start: Any) -> Any:
    return code.builder.bitcast(code.address(0, start, _WORD(8)), _WORD.as_pointer())


@primitive(lambda *_: types.uint64, lambda code, _, start: code.builder.load(_word(code, start), align=1))
def word(octets: Octets, start: int) -> np.uint64:
    """Eight bytes at once."""
    return np.uint64(int.from_bytes(octets[start : start + 8].tobytes(), "little"))


def _octet(code: Code, octets: Any, at: Any) -> Any:
    return code.builder.zext(code.builder.load(code.address(0, at, _WORD(1))), _WORD)


@primitive(lambda *_: types.int64, _octet)
def octet(octets: Octets, at: int) -> int:
    """Indexing, without the test for a negative index."""
    return int(octets[at])


def _put(code: Code, target: Any, at: Any, source: Any) -> Any:
    kind, builder = code.typed.args[2], code.builder
    if isinstance(kind, types.StringLiteral):
        text = bytearray(kind.literal_value, "latin-1")
        value, count = ir.ArrayType(_OCTET, len(text))(text), _WORD(len(text))
        origin = cgutils.global_constant(builder.module, builder.module.get_unique_name("text"), value)
    else:
        count = code.context.make_array(kind)(code.context, builder, source).nitems
        origin = code.address(2, _WORD(0), count)
    cgutils.raw_memmove(builder, code.address(0, at, count), origin, count, code.typed.args[0].dtype.bitwidth // 8)
    return builder.add(at, count)


@primitive(lambda *_: types.int64, _put)
def put[Array: NDArray[Any]](target: Array, at: int, source: Array | str) -> int:
    """Copy an array, which may overlap, or a constant with one byte for each character. Returns where it ends."""
    target[at : at + len(source)] = list(source.encode("latin-1")) if isinstance(source, str) else source
    return at + len(source)


def _fold(code: Code, left: Any, right: Any) -> Any:
    builder, wide = code.builder, ir.IntType(128)
    product = builder.mul(builder.zext(left, wide), builder.zext(right, wide))
    return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), _WORD)


@primitive(lambda *_: types.uint64, _fold)
def fold(left: np.uint64, right: np.uint64) -> np.uint64:
    """The halves of a 128-bit product, mixed."""
    high, low = divmod(int(left) * int(right), 2**64)
    return np.uint64(high ^ low)


@primitive(lambda *_: types.int64, lambda code, bits: code.builder.cttz(bits, ir.IntType(1)(0)))
def lowest_bit(bits: int | np.uint64) -> int:
    return (int(bits) & -int(bits)).bit_length() - 1


@primitive(lambda *_: types.int64[::1], _floats)
def integers(octets: Octets, start: int, count: int) -> Integers:
    return octets[start : start + 8 * count].view(np.int64)


def _octets(code: Code, numbers: Any, start: Any, count: Any) -> Any:
    return code.array(code.typed.return_type, code.address(0, start, code.builder.lshr(count, _WORD(3))), count)


@primitive(lambda *_: types.uint8[::1], _octets)
def octets(numbers: Floats, start: int, count: int) -> Octets:
    """`count` bytes, from the number at `start` on."""
    return numbers[start:].view(np.uint8)[:count]


def _byte_position(code: Code, octets: Any, start: Any, byte: Any) -> Any:
    builder, vector = code.builder, ir.VectorType(_OCTET, 32)
    loaded = builder.load(builder.bitcast(code.address(0, start, _WORD(32)), vector.as_pointer()), align=1)
    one = builder.insert_element(vector(None), builder.trunc(byte, _OCTET), _WORD(0))
    equal = builder.icmp_unsigned(
        "==", loaded, builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), 32)(None))
    )
    return builder.zext(builder.cttz(builder.bitcast(equal, ir.IntType(32)), ir.IntType(1)(0)), _WORD)


@primitive(lambda *_: types.int64, _byte_position)
def byte_position(octets: Octets, start: int, byte: int) -> int:
    """Among the next 32, all compared at once."""
    return (octets[start : start + 32].tobytes() + bytes([byte])).index(byte)


def _prefetch(code: Code, array: Any, index: Any) -> None:
    number = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
    address = code.builder.bitcast(code.address(0, index, _WORD(1)), cgutils.voidptr_t)
    to_read, into_every_cache, as_data = number(0), number(3), number(1)
    function = cgutils.get_or_insert_function(code.builder.module, kind, "llvm.prefetch.p0")
    code.builder.call(function, [address, to_read, into_every_cache, as_data])


@primitive(lambda *_: types.none, _prefetch)
def prefetch(array: NDArray[Any], index: int) -> None:
    """Start bringing an element into the processor's cache."""
