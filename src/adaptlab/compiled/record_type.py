"""How compiled code sees a record: two pointers, with fields and methods as attributes.

Shapes are read from the layout table at run time, so one compilation serves any number of taps.
"""

import operator
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import NumbaTypeError
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global, signature
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
    unbox,
)

from adaptlab.compiled.binding import digest, native
from adaptlab.compiled.lanes import REAL
from adaptlab.compiled.vectors import F64, I64, Vector
from adaptlab.compiled.views import item_bytes, view_of

# A byte offset, and up to three dimensions. For a record within a record, the second column
# holds the row at which its own table starts.
LAYOUT_COLUMNS = 4
BINDINGS = "_bindings"  # The field that lets a state's names move: see `rebinding`.
SHIFT, OWNER = range(2)  # Its columns.
_POINTERS = ir.LiteralStructType([cgutils.voidptr_t, I64.as_pointer()])


class Methods(NamedTuple):
    functions: Mapping[str, Any] = {}
    read_only: frozenset[str] = frozenset()  # The fields that a user's code can see.
    lasting: bool = True  # As in `Bound`.


METHODS = {"": Methods()}  # By fingerprint, since types must pickle.


class RecordType(types.Type):
    def __init__(self, fields: tuple[tuple[str, Any, int], ...], cell: Any, methods: str = ""):
        self.fields, self.cell, self.methods = fields, cell, methods
        super().__init__(f"record_{digest(fields, cell, methods)}")

    def find(self, name: str) -> tuple[int, Any]:
        """A field's row in the layout table, and its type. `cells` is the whole record."""
        for row, (field, kind, dimensions) in enumerate(self.fields, start=1):
            if field == name:
                fixed = name in METHODS[self.methods].read_only
                return row, types.Array(kind, dimensions, "C", fixed) if dimensions else kind
        return 0, types.Array(self.cell, 1, "C") if name == "cells" else None

    @property
    def arrays(self) -> list[str]:
        """The arrays whose names can move, in the order of their bindings."""
        names = [name for name, _, dimensions in self.fields if dimensions]
        movable = BINDINGS in names and self.cell != REAL
        return [name for name in names if movable and name != BINDINGS]

    @property
    def lasting(self) -> bool:
        inner = (getattr(kind, "lasting", True) for _, kind, _ in self.fields)
        return METHODS[self.methods].lasting and all(inner)


@register_model(RecordType)
class _RecordModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: RecordType) -> None:
        super().__init__(manager, kind, _POINTERS)


def _interned(c: Any, text: str) -> Any:
    """A Python string that is made once. Making it for each call would cost more than the call."""
    builder, pyobj = c.builder, c.pyapi.pyobj
    kept = cgutils.add_global_variable(builder.module, pyobj, "interned")
    kept.linkage, kept.initializer = "internal", pyobj(None)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(kept))):
        kind = ir.FunctionType(pyobj, [cgutils.voidptr_t])
        intern = cgutils.get_or_insert_function(builder.module, kind, "PyUnicode_InternFromString")
        characters = c.context.insert_const_string(builder.module, text)
        builder.store(builder.call(intern, [characters]), kept)
    return builder.load(kept)


@unbox(RecordType)
def _unbox(kind: RecordType, record: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr(record, _interned(c, "handle"))
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), _POINTERS.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(c.builder.load(pointer))


@cache
def _method_template(dispatcher: Any) -> Any:
    callee = types.Dispatcher(dispatcher)

    class Template(AbstractTemplate):
        key = (RecordType, dispatcher)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return callee.get_call_type(self.context, (self.this, *arguments), keywords).as_method()

    @lower_builtin(Template.key, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        call = context.get_function(callee, chosen)
        context.add_linking_libs(call.libs)
        return call(builder, values)

    return Template


@infer_getattr
class _Attributes(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, kind: RecordType, name: str) -> Any:
        if method := METHODS[kind.methods].functions.get(name):
            return types.BoundFunction(_method_template(method), kind)
        return kind.find(name)[1]


def _layout(builder: Any, record: Any, row: int, column: int) -> Any:
    table = builder.extract_value(record, 1)
    entry = builder.load(builder.gep(table, [I64(row * LAYOUT_COLUMNS + column)]))
    entry.set_metadata("invariant.load", builder.module.add_metadata([]))  # Lets LLVM hoist it.
    return entry


def _pointer(context: Any, builder: Any, record: Any, row: int, item: Any) -> Any:
    offset = _layout(builder, record, row, 0) if row else I64(0)
    address = builder.gep(builder.extract_value(record, 0), [offset])
    return builder.bitcast(address, context.get_data_type(item).as_pointer())


def _is_counter(kind: RecordType, field: Any) -> bool:
    """Counters in lanes are stored as reals, so that copying a run copies them too."""
    return bool(kind.cell == REAL and field == types.int64)


def home_of(context: Any, builder: Any, kind: RecordType, record: Any, name: str) -> Any:
    """A pointer to an array's place in the record, and its shape."""
    row, field = kind.find(name)
    shape = [_layout(builder, record, row, 1 + axis) for axis in range(field.ndim)]
    if name == "cells":
        shape = [builder.udiv(_layout(builder, record, 0, 0), item_bytes(context, field.dtype))]
    return _pointer(context, builder, record, row, field.dtype), shape


def binding_of(context: Any, builder: Any, kind: RecordType, record: Any, name: str) -> Any:
    """Pointers to an array's shift and owner."""
    table, row = home_of(context, builder, kind, record, BINDINGS)[0], kind.arrays.index(name)
    return [builder.gep(table, [I64(2 * row + column)]) for column in (SHIFT, OWNER)]


@lower_getattr_generic(RecordType)
def _get(context: Any, builder: Any, kind: RecordType, record: Any, name: str) -> Any:
    row, field = kind.find(name)
    if isinstance(field, RecordType):
        start = builder.mul(_layout(builder, record, row, 1), I64(LAYOUT_COLUMNS))
        table = builder.gep(builder.extract_value(record, 1), [start])
        data = _pointer(context, builder, record, row, types.uint8)
        return cgutils.make_anonymous_struct(builder, [data, table])
    if _is_counter(kind, field):
        return builder.fptosi(
            builder.load(_pointer(context, builder, record, row, types.float64)), I64
        )
    if not isinstance(field, types.Array):
        return builder.load(_pointer(context, builder, record, row, field))

    data, shape = home_of(context, builder, kind, record, name)
    if name not in kind.arrays:
        return view_of(context, builder, field, data, shape)

    shift, owner = map(builder.load, binding_of(context, builder, kind, record, name))
    data = builder.inttoptr(builder.add(builder.ptrtoint(data, I64), shift), data.type)
    array = view_of(
        context, builder, field, data, shape, builder.inttoptr(owner, cgutils.voidptr_t)
    )
    if context.enable_nrt:
        context.nrt.incref(builder, field, array)
    return array


@lower_setattr_generic(RecordType)
def _set(context: Any, builder: Any, chosen: Any, values: Any, name: str) -> None:
    (kind, given), (record, value) = chosen.args, values
    row, field = kind.find(name)
    if isinstance(field, types.Array):
        raise NumbaTypeError(f"assign to the elements of {name}, not to the array")
    value = context.cast(builder, value, given, field)
    if _is_counter(kind, field):
        field, value = REAL, Vector.splat(builder, builder.sitofp(value, F64)).value
    builder.store(value, _pointer(context, builder, record, row, field))


@infer_global(operator.getitem)
class _Group(AbstractTemplate):
    def generic(self, kinds: Any, keywords: Any) -> Any:
        if isinstance(kinds[0], RecordType) and isinstance(kinds[1], types.Integer):
            return signature(kinds[0], kinds[0], types.int64)
        return None


@lower_builtin(operator.getitem, RecordType, types.int64)
def _group(context: Any, builder: Any, _: Any, values: Any) -> Any:
    record, group = values
    offset = builder.mul(group, _layout(builder, record, 0, 0))
    return builder.insert_value(record, builder.gep(builder.extract_value(record, 0), [offset]), 0)


@intrinsic
def laid_over(_: Any, record: Any, memory: Any) -> Any:
    """A record of the same type and layout, in the memory of an array."""

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        data = context.make_array(memory)(context, builder, values[1]).data
        return builder.insert_value(values[0], builder.bitcast(data, cgutils.voidptr_t), 0)

    return record(record, memory), lower


@native
def call_through(rule: tuple[Any, ...], arguments: tuple[Any, ...]) -> None:
    """Call a function that returns nothing, on some records and then on the arguments.

    Compiled, `rule` is a `Kernel.address` and the records' handles. Their types stay unknown to
    the caller, which is therefore compiled once for all rules.
    """
    rule[0](*rule[1:], *arguments)


@type_callable(call_through)
def _type_call(_: Any) -> Any:
    return lambda rule, arguments: types.none


@lower_builtin(call_through, types.UniTuple, types.BaseTuple)
def _call(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
    (address, *handles), rest = (cgutils.unpack_tuple(builder, value) for value in values)
    records = [builder.load(builder.inttoptr(each, _POINTERS.as_pointer())) for each in handles]
    kinds = (*[RecordType((), types.float64)] * len(records), *chosen.args[1])
    convention = context.call_conv
    function = builder.inttoptr(
        address, convention.get_function_type(types.none, kinds).as_pointer()
    )
    status, _ = convention.call_function(builder, function, types.none, kinds, [*records, *rest])
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return context.get_dummy_value()
