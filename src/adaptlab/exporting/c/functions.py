"""A C function for each Python function and kind of argument.

Whole numbers and truth values that are known at a call are built into the function, with the
sizes of its arrays and every Python object. Other numbers, arrays and records are passed.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

from adaptlab.compiled.diagnosis import RuleError
from adaptlab.exporting.c import code, names
from adaptlab.exporting.c.arrays import Record, View, overlap
from adaptlab.exporting.c.body import Body, Inference, Variable
from adaptlab.exporting.c.code import Block
from adaptlab.exporting.c.expressions import Local
from adaptlab.exporting.c.listing import Routine
from adaptlab.exporting.c.scalars import (
    INDEX,
    INT64,
    Kind,
    Scalar,
    Type,
    Untranslatable,
    converted,
    named,
    scalar,
)
from adaptlab.exporting.c.source import REFUSAL, Source
from adaptlab.exporting.c.statements import Statements

if TYPE_CHECKING:
    from adaptlab.exporting.c.unit import Unit

#: Where a failed check of an index is reported. Every function that needs it is passed it.
OUT_OF_RANGE = View.over("out_of_range", INDEX, [1], "out_of_range")


Arguments = Mapping[str, Any]


@dataclass
class Function:
    result: Type | None
    #: The declaration of each parameter that it uses, by its place among those that it is offered.
    parameters: dict[int, str]
    block: Block
    writes: frozenset[str]
    rebinds: list[str]
    stack: list[View]
    #: If it does nothing but return a known number, or a parameter: that number, or that place.
    same_as: Scalar | int | None = None

    def call(
        self, body: Body, hints: list[str], comment: str, given: Arguments, seen: Arguments
    ) -> Any:
        """Return the value of a call, which is emitted at once if it has side effects."""
        offers = [each for name in given for each in _offered(given[name], seen[name])]
        offers.append(named(OUT_OF_RANGE.base, INDEX))
        if self.same_as is not None:
            return offers[self.same_as] if isinstance(self.same_as, int) else self.same_as
        if not (self.result or self.writes):
            return None

        result, parameters = self.result.name if self.result else "void", self.parameters.values()
        heading = f"static {result} NAME({', '.join(parameters) or 'void'})"
        comment += _built_in(comment, seen)
        name = body.unit.listing.add(hints, Routine(heading, self.block, comment, self.stack))
        passed = [offers[place] for place in self.parameters]
        text = f"{name}({', '.join(each.text for each in passed)})"
        call = named(text, self.result or INDEX, *passed)
        if not self.writes:
            return call

        body.writes |= self.writes
        body.rebinds += self.rebinds
        body.effects += 1
        if self.result:
            return body.result_of(call, f"{hints[0]}_result")
        body.emit(f"{text};")
        return None


def _built_in(comment: str, seen: Arguments) -> str:
    """A line on the parameters that a comment speaks of, and that the C does not have."""
    mentioned = {key: value for key, value in seen.items() if key in names.words(comment)}
    values = [
        f"{key} = {value.text}" for key, value in mentioned.items() if _is_known_number(value)
    ]
    return f"\nHere {', '.join(values)}." if values else ""


def _is_known_number(value: Any) -> bool:
    return isinstance(value, Scalar) and value.kind == Kind.INT and value.known is not None


def procedure(body: Body, name: str, fill: Callable[..., None], **given: Any) -> None:
    """Call a function whose statements `fill` writes, given its body and the same arguments."""
    seen = {key: generic(value, False) for key, value in given.items()}

    def filled(inner: Body, scope: dict[str, Local]) -> None:
        fill(inner, **{key: local.value for key, local in scope.items()})

    build(body.unit, seen, filled).call(body, [name], "", given, seen)


def generic(value: Any, for_all: bool) -> Any:
    """An argument as its callee sees it, with only what may be built in.

    A function that is `for_all` calls has no value or length built in.
    """
    if isinstance(value, Scalar):
        if value.known is not None and value.kind <= Kind.INT and not for_all:
            return scalar(value.known)
        if for_all and value.kind == Kind.INT:
            return named("", Type(Kind.INT, INT64 if value.type.name == "int64_t" else None))
        return named("", value.type)
    if isinstance(value, View):
        shape = tuple(generic(size, for_all and len(value.shape) == 1) for size in value.shape)
        energy = generic(value.energy, for_all)
        return replace(value, base="", offset=scalar(0), shape=shape, table=None, energy=energy)
    return replace(value, text="", indirect=True) if isinstance(value, Record) else value


def signature(value: Any) -> Hashable:
    return value if isinstance(value, Scalar | View | Record) else id(value)


def _offered(value: Any, seen: Any) -> list[Scalar]:
    """What a call may have to pass for an argument, given how its callee has `seen` it."""
    if isinstance(value, Scalar):
        return [] if seen.known is not None else [converted(value, seen.type)]
    if not isinstance(value, View | Record):
        return []
    storage = value.storage if isinstance(value, View) else [value.storage]
    pointer = replace(named(value.pointer, INDEX), reads=frozenset((each, "*") for each in storage))
    if isinstance(value, Record):
        return [pointer]
    extras = zip((*value.shape, value.energy), (*seen.shape, seen.energy), strict=True)
    return [pointer, *(each for pair in extras for each in _offered(*pair))]


def build(
    unit: "Unit", arguments: Arguments, fill: Callable[[Body, dict[str, Local]], Any]
) -> Function:
    """Write a function again and again, until the types of its variables stop growing."""
    inference = Inference()
    while True:
        body = Body(unit, inference)
        body.writes.update(OUT_OF_RANGE.storage)
        parameters = [body.pointer(OUT_OF_RANGE.base, OUT_OF_RANGE)]
        scope = {
            name: _received(body, name, value, parameters) for name, value in arguments.items()
        }
        try:
            fill(body, scope)
        except (Untranslatable, RuleError):
            if body.settled:
                raise
        if body.settled:
            function = _finished(body, [*parameters[1:], parameters[0]])
            if "UNROLL" in code.words(function.block):
                _restrict(function, [local.value for local in scope.values()])
            return function
        inference.attempts += 1


def _restrict(function: Function, arguments: list[Any]) -> None:
    """Tell the compiler which arrays nothing else points into, so that it can keep to registers."""
    storages = [
        a.storage if isinstance(a, View) else [a.storage]
        for a in arguments
        if isinstance(a, View | Record)
    ]
    for view in (each for each in arguments if isinstance(each, View)):
        # With integers the compiler would load more ahead than there are registers for.
        if view.type.kind > Kind.INT and sum(overlap(view.storage, each) for each in storages) == 1:
            for k, text in function.parameters.items():
                if text == f"{view.type.name} *{view.base}":
                    function.parameters[k] = text.replace("*", "*restrict ")


def _received(body: Body, hint: str, value: Any, parameters: list[str]) -> Local:
    local = Local(value, body.top)
    if isinstance(value, Scalar) and value.known is None:
        variable: Variable = body.variable(hint, value.type, "parameter")
        parameters.append(variable.name)
        local.value, local.variable = body.read(variable), variable
    elif isinstance(value, Record):
        parameters.append(body.pointer(hint, value))
        local.value = replace(value, text=parameters[-1])
    elif isinstance(value, View):
        parameters.append(base := body.pointer(hint, value))
        length = f"{hint}_length" if "length" in body.locals else "length"
        shape = tuple(_received(body, length, size, parameters).value for size in value.shape)
        energy = _received(body, f"{hint}_energy", value.energy, parameters).value
        local.value = replace(value, base=base, shape=shape, energy=energy)
    return local


def _finished(body: Body, parameters: list[str]) -> Function:
    block, results = body.top, [each for each in body.results if each]
    if block and getattr(block[-1], "text", "") == "return;":
        block.pop()
    used = body.finish(parameters)
    lengths_last = sorted(enumerate(parameters), key=lambda each: each[1].endswith("length"))
    function = Function(
        reduce(Type.__or__, (each.type for each in results)) if results else None,
        {k: body.locals[name]() for k, name in lengths_last if name in used},
        block,
        frozenset(each for each in body.writes if not body.owns([each])) - OUT_OF_RANGE.storage,
        body.rebinds,
        [buffer for buffer in body.buffers if buffer.base in used],
    )
    if len(results) == 1 and not function.writes:
        (result,) = results
        if result.known is not None:
            is_local = names.words(result.text) & body.locals.keys()
            function.same_as = scalar(result.known) if is_local else result
        elif result.text in parameters and len(block) == 1:
            function.same_as = parameters.index(result.text)
    return function


def _is_steady(value: Any) -> bool:
    """Whether an argument can stand for an inlined function's parameter as it is."""
    if isinstance(value, View):
        return all(map(_is_steady, (value.offset, *value.shape)))
    return not (value.reads if isinstance(value, Scalar) else isinstance(value, tuple))


def translate(
    body: Body, scope: dict[str, Local], source: Source, checked: bool, inlined: bool = False
) -> Any:
    """Write a Python function's statements into a body. If inlined, return what it returns."""
    walk, outer = Statements(body, source, inlined), (body.checked, body.any_integers)
    if inlined:
        for name in [name for name, local in scope.items() if not _is_steady(local.value)]:
            walk.bind(name, scope.pop(name).value)
    walk.scope.update(scope)
    body.checked, body.any_integers = checked, checked or body.unit.is_hot(source.function)
    ended = walk.run(source.tree.body)
    body.checked, body.any_integers = outer
    if not inlined and any(body.results) and not (ended and all(body.results)):
        cause = f"{source.tree.name} must return a value on every path"
        raise RuleError(REFUSAL, cause, *source.place_of(source.tree))
    return walk.returned
