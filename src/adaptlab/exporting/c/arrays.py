"""Views of memory, whole-array expressions, and structs.

A *storage* names the memory that a view lies in: a path such as "state.law.weights", a table, or
a function's own array. It is how aliases are found, and which pointers can be const.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from adaptlab import checks
from adaptlab.exporting.c import names
from adaptlab.exporting.c.scalars import (
    INDEX,
    Kind,
    Scalar,
    Type,
    Untranslatable,
    cast,
    named,
    scalar,
)

Shape = tuple[Scalar, ...]
Indices = tuple[Scalar, ...]


def overlap(these: Iterable[str], those: Iterable[str]) -> bool:
    """Whether any two of the storages are the same, or one is a part of the other."""
    return any(f"{a}.".startswith(f"{b}.") or b.startswith(f"{a}.") for a in these for b in those)


@dataclass(frozen=True)
class View:
    """Elements of a flat C array."""

    base: str
    type: Type
    shape: Shape
    strides: tuple[int, ...]
    storage: frozenset[str]
    offset: Scalar = field(default=scalar(0))
    #: What it is, if it may not be written to.
    read_only: str = ""
    #: All the elements from `base` on, if they are constants.
    table: checks.Array | None = field(default=None, compare=False)
    #: The sum of its squares, if that has been found some quicker way.
    energy: Scalar | None = None

    @classmethod
    def over(cls, base: str, type: Type, shape: Iterable[Scalar | int], storage: str) -> "View":
        sizes = tuple(map(scalar, shape))
        strides = tuple(math.prod(fixed(sizes[axis + 1 :])) for axis in range(len(sizes)))
        return cls(base, type, sizes, strides, frozenset([storage]))

    @property
    def pointer(self) -> str:
        return self.base if self.offset.known == 0 else f"&{self.base}[{self.offset.text}]"

    def place(self, indices: Indices) -> Scalar:
        place = self.offset
        for index, stride in zip(indices, self.strides, strict=True):
            place = place + index * stride if stride > 0 else place - index * -stride
        return place

    def cell(self, indices: Indices) -> Scalar:
        """An element, as something to assign to."""
        place = self.place(indices)
        cell = named(f"{self.base}[{place.text}]", self.type, place)
        return replace(cell, reads=cell.reads | {(each, cell.text) for each in self.storage})

    def at(self, indices: Indices) -> Scalar:
        if self.table is not None and (place := self.place(indices).known) is not None:
            return scalar(self.table[place])
        in_another_precision = self.type.stored_as and self.type.kind > Kind.INT
        cell = self.cell(indices)
        return cast(cell, cell.type) if in_another_precision else cell


@dataclass(frozen=True)
class Computed:
    """A whole-array expression. It takes no memory until it is stored."""

    shape: Shape
    at: Callable[[Indices], Scalar]

    @property
    def type(self) -> Type:
        return sample(self).type


@dataclass(frozen=True)
class Blank:
    """An array to be made on the stack once it has a name, and left unset."""

    type: Type
    shape: Shape


Array = View | Computed


def sample(array: Array) -> Scalar:
    """A typical element, which shows the type of all, and what they read."""
    spans = [(0, max(size.span[1] - 1, 0)) if size.span else None for size in array.shape]
    return array.at(
        tuple(named(f"#{axis}", replace(INDEX, span=span)) for axis, span in enumerate(spans))
    )


def fixed(shape: Shape) -> tuple[int, ...]:
    if any(size.known is None for size in shape):
        raise Untranslatable("the size of this array must not change as the filter runs")
    return tuple(size.known for size in shape)


def size_of(array: Array) -> Scalar:
    return array.shape[0] if len(array.shape) == 1 else scalar(math.prod(fixed(array.shape)))


def same_size(a: Scalar, b: Scalar) -> bool:
    return a.known == b.known if a.known is not None else a.text == b.text


def unequal(*shapes: Shape) -> Untranslatable:
    texts = [" × ".join(str(size.known or size.text) for size in shape) for shape in shapes]
    return Untranslatable(f"the arrays' sizes must be the same, but are {' and '.join(texts)}")


def broadcast(value: Array | Scalar, shape: Shape) -> Array:
    if isinstance(value, Scalar):
        return Computed(shape, lambda _: value)
    extra = len(shape) - len(value.shape)
    pairs = list(zip(value.shape, shape[extra:], strict=False))
    if extra < 0 or not all(own.known == 1 or same_size(own, size) for own, size in pairs):
        raise unequal(shape, value.shape)

    def at(indices: Indices) -> Scalar:
        own = zip(value.shape, indices[extra:], strict=True)
        return value.at(tuple(scalar(0) if size.known == 1 else k for size, k in own))

    return Computed(shape, at)


def common_shape(arrays: Iterable[Array]) -> Shape:
    sizes: dict[int, Scalar] = {}
    for array in arrays:
        for axis, size in enumerate(reversed(array.shape)):
            if axis not in sizes or sizes[axis].known == 1:
                sizes[axis] = size
    return tuple(reversed(sizes.values()))


@dataclass(frozen=True)
class Member:
    name: str
    type: "Type | Struct"
    shape: tuple[int, ...]


@dataclass(eq=False)
class Struct:
    name: str
    members: dict[str, Member]
    #: What code may read as if it were a member, though it is known and takes no memory.
    constants: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        prefix: str,
        path: str,
        example: Mapping[str, Any],
        type_of: Callable[[str, checks.Array], Type],
    ) -> "Struct":
        """Lay out numbers, arrays, mappings and lists of mappings, as a record of state does."""
        members: dict[str, Member] = {}
        for key, value in example.items():
            name = names.identifier(key, [each.name for each in members.values()])
            is_list = isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)
            if is_list or isinstance(value, Mapping):
                inner = cls.of(prefix, f"{path}_{name}", value[0] if is_list else value, type_of)
                members[key] = Member(name, inner, (len(value),) if is_list else ())
            else:
                members[key] = Member(name, type_of(key, np.asarray(value)), np.shape(value))
        return cls(f"{prefix}_{path}_t", members)

    def definitions(self) -> Iterator[str]:
        """Its typedef, after those that it needs."""
        lines = []
        for member in self.members.values():
            if isinstance(member.type, Struct):
                yield from member.type.definitions()
            size = " * ".join(map(str, member.shape)) if all(member.shape) else "1"
            lines.append(f"    {member.type.name} {member.name}{f'[{size}]' if size else ''};")
        yield "\n".join(["typedef struct {", *lines, f"}} {self.name};"])


@dataclass(frozen=True)
class Record:
    """A struct in memory. `text` is a pointer to it if `indirect`, or else the struct itself."""

    text: str
    struct: Struct
    storage: str
    indirect: bool = True

    @property
    def pointer(self) -> str:
        return self.text if self.indirect else f"&{self.text}"

    def __getitem__(self, key: str) -> Any:
        if key not in self.struct.members:
            raise Untranslatable(f"{key} is unknown. State must be declared in start()")
        member, storage = self.struct.members[key], f"{self.storage}.{key}"
        text = f"{self.text}{'->' if self.indirect else '.'}{member.name}"
        if isinstance(member.type, Struct):
            record = Record(text, member.type, storage, indirect=False)
            return Records(record, *member.shape) if member.shape else record
        if member.shape:
            return View.over(text, member.type, member.shape, storage)
        return replace(named(text, member.type), reads=frozenset([(storage, text)]))


@dataclass(frozen=True)
class Records:
    """An array of like structs."""

    first: Record
    count: int

    @property
    def shape(self) -> Shape:
        return (scalar(self.count),)

    def at(self, indices: Indices) -> Record:
        return replace(self.first, text=f"{self.first.text}[{indices[0].text}]")
