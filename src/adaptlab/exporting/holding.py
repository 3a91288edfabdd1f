"""C that filters a sample without learning from it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from adaptlab.exporting.c.arrays import Record, Records, View, overlap
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.scalars import scalar
from adaptlab.filters import Filter
from adaptlab.filters.rule.held import Held


def hold(rule: Filter | Held, body: Body, state: Record, *signals: View) -> None:
    """As a frozen stream does it: memories such as past outputs move on, and nothing else."""
    if isinstance(rule, Held):
        paths = ([key for key in path.split(".") if not key.isdigit()] for path in rule.paths)
        update = partial(body.call, rule.law.update_outputs, state, *signals, scalar(False))
        _undoing(body, state, update, [".".join([state.storage, *path]) for path in paths])
    else:
        body.call(rule.hold_outputs, state, *signals, scalar(False))


def rehearse(rule: Filter | Held, body: Body, state: Record, *signals: View) -> None:
    """The same, with no change to the state at all."""
    _undoing(body, state, partial(hold, rule, body, state, *signals), [state.storage])


def _undoing(body: Body, state: Record, action: Callable[[], Any], within: list[str]) -> None:
    """Emit the action, and afterwards restore whatever it has changed within these storages."""
    earlier, body.writes = body.writes, set()
    with body.inside([]) as acting:
        action()
    changed = [each for each in body.writes if overlap([each], within)]
    body.writes |= earlier

    saved = []
    for record, name in _members(state):
        if overlap([f"{record.storage}.{name}"], changed):
            keep = body.copied if isinstance(record[name], View) else body.held
            saved.append((record, name, keep(record[name], f"old_{name}")))
    body.block += acting
    for each in saved:
        body.store_member(*each)


def _members(record: Record) -> Iterator[tuple[Record, str]]:
    """Each number and array in a record and in those within it."""
    for name in record.struct.members:
        if isinstance(inner := record[name], Records):
            for k in range(inner.count):
                yield from _members(inner.at((scalar(k),)))
        elif isinstance(inner, Record):
            yield from _members(inner)
        else:
            yield record, name
