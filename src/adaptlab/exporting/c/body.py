"""A C function in the making: its variables, its statements, and the memory that it writes."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from adaptlab.exporting.c import arrays, code, names
from adaptlab.exporting.c.arrays import Array, Computed, Indices, Record, Shape, View, overlap
from adaptlab.exporting.c.code import Block, Compound, Line
from adaptlab.exporting.c.scalars import (
    ATOM,
    INDEX,
    INT64,
    SUM,
    Kind,
    Scalar,
    Type,
    Untranslatable,
    converted,
    named,
    scalar,
)

if TYPE_CHECKING:
    from adaptlab.exporting.c.unit import Unit

_serial = itertools.count()


@dataclass
class Inference:
    """The types that one pass over a function has inferred, for the next to start from."""

    types: dict[Hashable, Type] = field(default_factory=dict)  # Of variables, over all they hold.
    attempts: int = 0


@dataclass(frozen=True)
class Variable:
    name: str
    key: Hashable  # The same in every attempt.


def _assignment(target: str, value: Scalar) -> str:
    if value.parts and value.parts[0] == target:
        return f"{target} {value.parts[1]}= {value.parts[2]};"
    return f"{target} = {value.text};"


class Body:
    def __init__(self, unit: "Unit", inference: Inference) -> None:
        self.unit, self.inference = unit, inference
        self.top: Block = []
        self.block = self.top
        #: Whether the code at hand is a user's, whose indices and sizes must be checked.
        self.checked = False
        #: Whether its whole numbers may be anything, and not only counters that fit an int.
        self.any_integers = False
        self.settled = True  # Whether this attempt knew all that it needed to.
        self.writes: set[str] = set()
        self.rebinds: list[str] = []  # The arrays of the state that it assigns as a whole.
        self.effects = 0  # Counts the calls that write to memory.
        self.results: list[Scalar | None] = []
        self.buffers: list[View] = []
        self.locals: dict[str, Callable[[], str]] = {}  # How each is declared, once all is known.
        self._reserved: set[str] = set()
        self._counters: set[str] = set()
        self._open_counters: list[str] = []
        self._last_call: Line | None = None
        self._storage = f"local{next(_serial)}"

    def call(self, function: Any, *arguments: Any) -> Any:
        return self.unit.call(self, function, arguments, {})

    # Variables.

    def reserve(self, declared: list[str]) -> None:
        """Keep clear of names that are declared by other hands."""
        self.locals |= dict.fromkeys(declared, str)
        self._reserved.update(declared)

    def _new_name(self, hint: str) -> str:
        return names.identifier(hint, self.locals, self._counters)

    def variable(self, hint: str, type: Type, key: Hashable = None) -> Variable:
        variable = Variable(self._new_name(hint), (hint, key or next(_serial), type.kind))
        self.inference.types.setdefault(variable.key, type)
        self.locals[variable.name] = lambda: f"{self.type_of(variable).name} {variable.name}"
        return variable

    def type_of(self, variable: Variable) -> Type:
        return self.inference.types[variable.key]

    def read(self, variable: Variable) -> Scalar:
        """A variable, where it may hold any of the values that it is ever given."""
        return named(variable.name, self.type_of(variable))

    def assign(self, variable: Variable, value: Scalar) -> Scalar:
        """Emit the assignment, and return the variable as it is just afterwards."""
        old = self.type_of(variable)
        if (new := old | value.type) != old:
            if self.inference.attempts and new.span and old.span:  # A loop might raise it for ever.
                ends = zip(new.span, old.span, INT64, strict=True)
                low, high = (end if end == before else limit for end, before, limit in ends)
                new = Type(new.kind, (low, high) if self.any_integers else None)
            self.inference.types[variable.key], self.settled = new, False
        effect = self.reclaim(value)
        stored = named(effect, new) if effect else converted(value, new)
        if stored.text != variable.name:
            self.emit(_assignment(variable.name, stored), sets=variable.name, effect=effect)
        now = self.read(variable)
        if now.kind != value.kind:
            return now
        return replace(now, type=value.type, known=value.known)

    def pointer(self, hint: str, to: View | Record) -> str:
        """Name a pointer variable, which is const unless the function writes there."""
        name = self._new_name(hint)
        kind = to.type.name if isinstance(to, View) else to.struct.name
        storage = to.storage if isinstance(to, View) else [to.storage]

        def declaration() -> str:
            is_const = getattr(to, "read_only", "") or not overlap(storage, self.writes)
            return f"{'const ' if is_const else ''}{kind} *{name}"

        self.locals[name] = declaration
        return name

    def buffer(self, hint: str, type: Type, shape: Shape) -> View:
        """An array on the stack."""
        name, size = self._new_name(hint), max(math.prod(arrays.fixed(shape)), 1)
        type = Type(type.kind, INT64) if type.kind == Kind.INT and not type.stored_as else type
        self.locals[name] = lambda: f"{type.name} {name}[{size}]"
        self.buffers.append(View.over(name, type, shape, f"{self._storage}.{name}"))
        return self.buffers[-1]

    def owns(self, storage: Iterable[str]) -> bool:
        return all(overlap([each], [self._storage]) for each in storage)

    def held(self, value: Any, hint: str = "held") -> Any:
        """The value as it is now, whatever is assigned later. A view stays a view."""
        if isinstance(value, tuple):
            return tuple(self.held(each, hint) for each in value)
        if isinstance(value, Computed):
            return self.copied(value, hint)
        if isinstance(value, View):
            offset, shape = self.held(value.offset, f"{hint}_start"), self.held(value.shape, hint)
            return replace(value, offset=offset, shape=shape)
        if isinstance(value, Scalar):
            if value.known is not None:
                return scalar(value.known) if names.words(value.text) & {*self.locals} else value
            return self.assign(self.variable(hint, value.type), value)
        return value

    def simple(self, value: Scalar, hint: str = "value") -> Scalar:
        """The value in a form that may be repeated, and that no store to memory changes."""
        is_simple = value.known is not None or (value.text.isidentifier() and value.binding == ATOM)
        return value if is_simple else self.held(value, hint)

    def copied(self, array: Array, hint: str = "copy") -> View:
        copy = self.buffer(hint, array.type, array.shape)
        self.store_all(copy, array)
        return copy

    def in_memory(self, array: Array, hint: str = "values") -> View:
        return array if isinstance(array, View) else self.copied(array, hint)

    # Statements.

    def emit(self, text: str, sets: str = "", effect: str = "") -> None:
        self.block.append(Line(text, sets, effect))

    def result_of(self, call: Scalar, hint: str) -> Scalar:
        """Make a call that has side effects now, since C evaluates operands in any order."""
        variable = self.variable(hint, call.type)
        self._last_call = Line(f"{variable.name} = {call.text};", variable.name, call.text)
        self.block.append(self._last_call)
        return self.read(variable)

    def reclaim(self, value: Scalar) -> str:
        """If the value is that of the call just made, take that back to be used in its place."""
        call = self._last_call
        if not (call and self.block[-1:] == [call] and call.sets == value.text):
            return ""
        self.block.pop()
        return call.effect

    def store(self, view: View, indices: Indices, value: Scalar) -> None:
        if view.read_only:
            raise Untranslatable(f"{view.read_only} must not be changed. Work on a copy")
        self._store_in(view.cell(indices), view.type, view.storage, value)
        if any(view.base == buffer.base for buffer in self.buffers):
            self.block[-1].sets = view.base  # type: ignore[union-attr]  # It is a line.

    def store_member(self, record: Record, name: str, value: Array | Scalar) -> None:
        member, type = record[name], record.struct.members[name].type
        if isinstance(member, View):
            self.store_all(member, value)
        elif isinstance(type, Type):
            self._store_in(member, type, [f"{record.storage}.{name}"], scalar(value))

    def _store_in(self, cell: Scalar, type: Type, storage: Iterable[str], value: Scalar) -> None:
        stored = converted(value, type)
        effect = self.reclaim(stored) if len(cell.reads) == 1 else ""
        self.emit(_assignment(cell.text, named(effect, type) if effect else stored), effect=effect)
        self.writes.update(storage)

    def store_all(self, view: View, value: Array | Scalar) -> None:
        """Assign to each element, with the result that NumPy gives where the two overlap."""
        if isinstance(value, Scalar):
            value = self.simple(value)
        source, cell = arrays.broadcast(value, view.shape), arrays.sample(view).text
        reads = arrays.sample(source).reads
        if any(text != cell and overlap([storage], view.storage) for storage, text in reads):
            source = self.copied(source)
        self.for_each(view.shape, lambda at: self.store(view, at, source.at(at)))

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    @contextmanager
    def counting(
        self, hint: str, start: Scalar, stop: Scalar, step: int = 1, unrolled: bool = False
    ) -> Iterator[Scalar]:
        """Emit into the body of a loop over `range(start, stop, step)`."""
        name = names.identifier(hint, self.locals, self._open_counters)
        self._counters.add(name)
        low, high = (start, stop - 1) if step > 0 else (stop + 1, start)
        span = low.span and high.span and (low.span[0], max(high.span[1], low.span[0]))
        if span and start.known is not None and step > 0:
            span = span[0], span[1] - (span[1] - span[0]) % step
        counter = named(name, replace(INDEX, span=span))
        test = f"{'<' if step > 0 else '>'} {stop.enclosed(SUM)}"
        if step < 0 and low.known is not None:
            test = f">= {low.text}"
        advance = {1: "++", -1: "--"}.get(step, f" {'+' if step > 0 else '-'}= {abs(step)}")
        heading = f"for ({counter.type.name} {name} = {start.text}; {name} {test}; {name}{advance})"
        loop = Compound([(heading, [])], unrolled)
        self.block.append(loop)
        self._open_counters.append(name)
        with self.inside(loop.parts[0][1]):
            yield counter
        self._open_counters.pop()

    def for_each(self, shape: Shape, emit: Callable[[Indices], Any]) -> None:
        if any(size.known == 0 for size in shape):
            return
        free = (c for c in "ijklmn" if c not in self.locals and c not in self._open_counters)
        with ExitStack() as loops:
            indices = [
                scalar(0)
                if size.known == 1
                else loops.enter_context(self.counting(next(free, "i"), scalar(0), size))
                for size in shape
            ]
            emit(tuple(indices))

    def finish(self, parameters: Iterable[str]) -> set[str]:
        """Tidy the statements, and return the identifiers that remain in them."""
        code.prune(self.top)
        used = code.words(self.top)
        own = (
            name
            for name in self.locals
            if name in used and name not in {*parameters, *self._reserved}
        )
        code.declare(self.top, {name: self.locals[name]() for name in own})
        return used
