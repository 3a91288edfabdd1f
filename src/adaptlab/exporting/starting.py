"""C that gives a record its first values, for a reference of any power.

`start` is ordinary Python that may use anything, so it is run and not translated. Each number that
it gives is a constant times a power of the reference's power, and a few runs show which.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.records import leaves
from adaptlab.exporting.c import arithmetic, functions, indexing
from adaptlab.exporting.c.arrays import Record, Records, View
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.library import Intrinsic
from adaptlab.exporting.c.scalars import Scalar, binary, scalar
from adaptlab.exporting.c.source import REFUSAL
from adaptlab.filters.rule.power_law import POWERS, power_law

Start = Callable[[float], Mapping[str, Any]]

_FEW = 4  # So many numbers are set one by one, and more in a loop.


def starter(name: str, parameter: str, start: Start, varies: bool) -> Intrinsic:
    """A function of a record and a power. Unless it `varies`, the power is taken to be 1."""
    fields = list(_power_laws(start, varies))

    def fill(body: Body, power: Scalar, **record: Record) -> None:
        body.emit(f"memset({record[parameter].pointer}, 0, sizeof *{record[parameter].pointer});")
        body.writes.add(record[parameter].storage)
        for path, values, exponents in fields:
            for exponent in np.unique(exponents[values != 0]).tolist():
                part = np.where(exponents == exponent, values, np.zeros_like(values))
                _set(body, record[parameter], path, part, partial(_scaled, body, power, exponent))

    def call(body: Body, record: Record, power: Scalar) -> None:
        functions.procedure(body, name, fill, **{parameter: record}, power=power)

    return Intrinsic(call)


def _power_laws(start: Start, varies: bool) -> Iterator[tuple[str, Array, Array]]:
    """Each field's path, its values at unit power, and the exponent for each value."""
    powers = POWERS if varies else [1.0] * len(POWERS)
    for runs in zip(*(leaves(start(power)) for power in powers), strict=True):
        path, values = runs[0][0], [np.ravel(value) for _, value in runs]
        if (exponents := power_law(values, 1e-5, floor=1e-5)) is None:
            raise RuleError(
                REFUSAL, f"start() must make {path} a constant times a power of signal.power"
            )
        yield path, values[0], exponents


def _scaled(body: Body, power: Scalar, exponent: float, value: Scalar) -> Scalar:
    if not exponent:
        return value
    factor = arithmetic.operate(body, power, scalar(abs(exponent)), symbol="**")
    return binary("*" if exponent > 0 else "/", value, factor)


def _set(body: Body, record: Any, path: str, values: Array, scaled: Callable[..., Scalar]) -> None:
    """Store the values that are not zero."""
    *owners, name = path.split(".")
    for key in owners:
        record = record.at((scalar(int(key)),)) if isinstance(record, Records) else record[key]
    target = record[name]
    if not isinstance(target, View):
        body.store_member(record, name, scaled(scalar(values[0])))
        return
    cells, places = indexing.reshaped(body, target, scalar(-1)), np.flatnonzero(values)
    steps = np.unique(np.diff(places))
    if len(places) <= _FEW:
        for place in places:
            body.store(cells, (scalar(place),), scaled(scalar(values[place])))
        return
    span = slice(int(places[0]), int(places[-1]) + 1, int(steps[0]) if len(steps) == 1 else 1)
    part = indexing.select(body, cells, slice(*map(scalar, (span.start, span.stop, span.step))))
    if len(np.unique(values[span])) == 1:
        body.store_all(part, scaled(scalar(values[span][0])))
    else:  # With gaps, it adds to what other exponents have put there.
        table = body.unit.table(values[span], f"first_{name}")
        kept = part.at if len(steps) > 1 else lambda _: scalar(0)
        body.for_each(part.shape, lambda at: body.store(part, at, kept(at) + scaled(table.at(at))))
