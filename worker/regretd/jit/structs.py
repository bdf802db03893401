"""State and functions that kernels reach by their address: cheap to pass, and compiled apart."""

import ctypes
import functools
import typing
from typing import Annotated, Any, ClassVar

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from regretd.jit.memory import Code, primitive

_WORD, _ADDRESS = ir.IntType(64), cgutils.voidptr_t
_SCALARS = {int: ctypes.c_int64, float: ctypes.c_double}
# An array's address follows its object's header, by numpy's ABI. `array.ctypes.data` takes five times as long.
_ARRAY_DATA, _word_at = object.__basicsize__, ctypes.c_int64.from_address


if typing.TYPE_CHECKING:
    from _ctypes import _PyCStructType as _Structures
else:
    _Structures = type(ctypes.Structure)


class _Declared(_Structures):
    def __init__(cls, name: str, bases: Any, namespace: dict[str, Any]) -> None:
        super().__init__(name, bases, namespace)
        if bases == (ctypes.Structure,):
            return
        hints = typing.get_type_hints(cls, include_extras=True)
        hints = {field: hint for field, hint in hints.items() if not field.startswith("_")}
        slots = {field: field if hint in _SCALARS else "_" + field for field, hint in hints.items()}
        cls._fields_ = [(slots[field], _SCALARS.get(hint, ctypes.c_int64 * 2)) for field, hint in hints.items()]
        fields = {field: (_numba_type(hint), getattr(cls, slots[field]).offset) for field, hint in hints.items()}
        cls._numba_type_ = _StructType(name, fields)
        for field in hints.keys() - slots.values():
            setattr(cls, field, _Reference(field))


class Struct(ctypes.Structure, metaclass=_Declared):
    """Its annotated fields are shared with kernels: numbers, flat arrays and other Structs.

    An array of items is annotated with their dtype. Python does not see an array that a kernel assigns.
    """

    _numba_type_: ClassVar[Any]
    __hash__ = object.__hash__


class _Reference:
    """Keeps an array or a Struct alive, and its address in the field. Reading finds it in the instance's dict."""

    def __init__(self, field: str) -> None:
        self._field, self._slot = field, "_" + field

    def __set__(self, struct: Struct, value: Any) -> None:
        if isinstance(value, Struct):
            setattr(struct, self._slot, (ctypes.addressof(value), 1))
        else:
            assert value.flags.c_contiguous
            setattr(struct, self._slot, (_word_at(id(value) + _ARRAY_DATA).value, value.size))
        struct.__dict__[self._field] = value


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return numba.typeof(hint())
    if typing.get_origin(hint) is Annotated:
        inner, dtype = typing.get_args(hint)
        return numba.from_dtype(dtype) if inner is Any else types.Array(numba.from_dtype(dtype), 1, "C")
    if isinstance(hint, _Declared):
        return hint._numba_type_
    return numba.from_dtype(typing.get_args(hint)[0])[::1]


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, tuple[Any, int]]) -> None:
        self.fields = fields
        super().__init__(f"regretd.{name}")


register_model(_StructType)(models.OpaqueModel)


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, struct: _StructType, field: str) -> Any:
        return struct.fields[field][0] if field in struct.fields else None


def _slot(builder: Any, address: Any, offset: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(address, [_WORD(offset)]), kind.as_pointer())


def _get(context: Any, builder: Any, struct: _StructType, address: Any, field: str) -> Any:
    kind, offset = struct.fields[field]
    if not isinstance(kind, types.Array):
        return builder.load(_slot(builder, address, offset, context.get_value_type(kind)))
    data = builder.load(_slot(builder, address, offset, _ADDRESS))
    return Code(context, builder).array(kind, data, builder.load(_slot(builder, address, offset + 8, _WORD)))


def _set(context: Any, builder: Any, typed: Any, arguments: Any, field: str) -> None:
    (struct, given), (address, value) = typed.args, arguments
    kind, offset = struct.fields[field]
    value = context.cast(builder, value, given, kind)
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        builder.store(array.nitems, _slot(builder, address, offset + 8, _WORD))
        value = array.data
    builder.store(value, _slot(builder, address, offset, value.type))


def _unbox(struct: _StructType, instance: Any, unboxing: Any) -> Any:
    buffer = unboxing.pyapi.alloca_buffer()
    failed = cgutils.is_not_null(unboxing.builder, unboxing.pyapi.get_buffer(instance, buffer))
    address = unboxing.builder.load(_slot(unboxing.builder, unboxing.builder.bitcast(buffer, _ADDRESS), 0, _ADDRESS))
    return NativeValue(address, failed, lambda: unboxing.pyapi.release_buffer(buffer))


infer_getattr(_Fields)
lower_getattr_generic(_StructType)(_get)
lower_setattr_generic(_StructType)(_set)
unbox(_StructType)(_unbox)
typeof_impl.register(Struct)(lambda struct, _: struct._numba_type_)


@functools.cache
def compiled(function: Any) -> Any:
    """A kernel, compiled for the types that it is annotated with."""
    hints = typing.get_type_hints(function.py_func, include_extras=True)
    arguments = tuple(numba.typeof(b"") if hint is bytes else _numba_type(hint) for hint in [*hints.values()][:-1])
    function.compile(arguments)
    return function.overloads[arguments]


def address_of(function: Any) -> int:
    """For `call`."""
    result = compiled(function)
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def _call(code: Code, address: Any, *arguments: Any) -> None:
    convention, builder, kinds = code.context.call_conv, code.builder, code.typed.args[1:]
    function = builder.inttoptr(address, convention.get_function_type(types.none, kinds).as_pointer())
    status, _ = convention.call_function(builder, function, types.none, kinds, arguments)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)


@primitive(lambda *_: types.none, _call)
def call(address: int, *arguments: Any) -> None:
    """In a kernel, call another that returns nothing. The arguments must have just the types of its annotations."""
