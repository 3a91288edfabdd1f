"""Assignments: what names stand for, and what happens to memory.

A name that is assigned again in the block where it began simply means something new. Assigned
inside a loop or a branch, it must stay the same C variable.
"""

import ast
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from adaptlab.exporting.c import arrays, indexing, names
from adaptlab.exporting.c.arrays import Array, Blank, Computed, Record, View, overlap
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.expressions import Expressions, Local
from adaptlab.exporting.c.scalars import Kind, Scalar, Untranslatable, scalar
from adaptlab.exporting.c.source import Source

WAITING = "#"


class Assignments(Expressions):
    def __init__(self, body: Body, source: Source) -> None:
        super().__init__(body, source)
        self._open = [body.block]  # The blocks around the statement at hand.
        self._current: ast.stmt = source.tree

    def _assign_all(self, targets: list[ast.expr], value: Any) -> None:
        if len(targets) == 1:
            self._assign(targets[0], value)
        elif isinstance(value, Scalar):
            value = value if isinstance(targets[0], ast.Name) else self.body.simple(value)
            for target in targets:
                self._assign(target, value)
                value = self.scope[target.id].value if isinstance(target, ast.Name) else value
        else:
            self._assign_each(targets, [self.body.held(value)] * len(targets))

    def _assign_each(self, targets: list[ast.expr], values: list[Any]) -> None:
        """While they wait, the values have hidden names, so that what replaces one knows of it."""
        hidden = [f"{WAITING}{id(target)}" for target in targets]
        self.scope |= {
            name: Local(value, self.body.block) for name, value in zip(hidden, values, strict=True)
        }
        for target, name in zip(targets, hidden, strict=True):
            self._assign(target, self.scope.pop(name).value)

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Tuple(parts) | ast.List(parts):
                self._assign_each(parts, self._unpacked(parts, value))
            case ast.Attribute(owner, name):
                self._set_member(self.value(owner), name, value)
            case ast.Subscript(owner, index):
                array, key = self.values([owner, index])
                if isinstance(array, Record):
                    self._set_member(array, key, value)
                elif isinstance(array, View):
                    self._store(indexing.select(self.body, array, key), value)
                else:
                    raise Untranslatable("only an element or a part of an array can be assigned to")
            case _:
                raise Untranslatable(f"`{ast.unparse(target)}` cannot be assigned to in C")

    def _unpacked(self, targets: list[ast.expr], values: Any) -> list[Any]:
        """The values for several targets, of which none is changed by assigning the others."""
        if isinstance(values, Array) and values.shape[0].known == len(targets):
            array = self.body.in_memory(values)
            values = tuple(
                indexing.subscript(self.body, array, scalar(k)) for k in range(len(targets))
            )
        if not isinstance(values, tuple) or len(values) != len(targets):
            raise Untranslatable(f"{len(targets)} values are needed here")
        safe = []
        for k, (target, value) in enumerate(zip(targets, values, strict=True)):
            hint = f"new_{getattr(target, 'id', getattr(target, 'attr', 'value'))}"
            if any(self._changes(earlier, value) for earlier in targets[:k]):
                value = self.body.held(value, hint)
            safe.append(value)
        return safe

    def _changes(self, target: ast.expr, value: Any) -> bool:
        """Whether assigning to the target might change the value."""
        if not isinstance(value, Scalar | Array):
            return True
        typical = value if isinstance(value, Scalar) else arrays.sample(value)
        if isinstance(target, ast.Name):
            local = self.scope.get(target.id)
            mentioned = names.words(typical.text)
            return bool(
                local and (local.variable.name in mentioned if local.variable else typical.reads)
            )
        owner = self.value(target.value) if isinstance(target, ast.Attribute) else None
        if isinstance(target, ast.Attribute) and isinstance(owner, Record):
            return overlap([f"{owner.storage}.{target.attr}"], [each for each, _ in typical.reads])
        return bool(typical.reads) or isinstance(target, ast.Tuple)

    def _update(self, target: ast.expr, op: ast.operator, node: ast.expr) -> None:
        old, operand = self.values([target, node])
        new = self.operate(op, old, operand)
        if isinstance(old, View):
            self._store(old, new)
        else:
            self._assign(target, new)

    def _store(self, view: View, value: Any) -> None:
        if view.shape:
            self.body.store_all(view, value if isinstance(value, Array) else scalar(value))
        else:
            self.body.store(view, (), scalar(value))
        self.body.unit.sharing.changed.update(view.storage)

    def _set_member(self, record: Any, name: str, value: Any) -> None:
        if not isinstance(record, Record):
            raise Untranslatable("only the state can change. Declare this in start()")
        member, storage = record[name], f"{record.storage}.{name}"
        if isinstance(member, Scalar):
            self.body.store_member(record, name, scalar(value))
        elif not isinstance(member, View):
            raise Untranslatable(f"{name} cannot be replaced as a whole")
        elif not _is_all_of(member, value):
            self._replace(member, value)
            self.body.rebinds.append(storage)

    # Names.

    def bind(self, name: str, value: Any) -> None:
        body, old = self.body, self.scope.get(name)
        if old and old.variable and isinstance(value, Scalar):
            if old.home is not body.block or old.value.kind == value.kind:
                old.value = body.assign(old.variable, value)
                return
        elif old and old.home is not body.block and not self._is_counter_or_done(old, value):
            if not (self._is_own_array(old.value) and self._is_new(value)):
                raise Untranslatable(
                    f"in a branch or a loop, {name} must stay a number or an array of its own. "
                    "Use .copy()"
                )
            self._replace(old.value, value, name)
            return
        self.scope[name] = local = Local(value, body.block)
        if isinstance(value, Scalar):
            local.variable = body.variable(name, value.type, self._current)
            local.value = body.assign(local.variable, value)
        elif isinstance(value, Blank):
            local.value = body.buffer(name, value.type, value.shape)
        elif isinstance(value, Computed):
            local.value = body.copied(value, name)
        elif isinstance(value, View | Record) and not self._is_own_array(value):
            local.value = self._pointing(name, value)
        else:
            local.value = body.held(value, name)

    def _is_counter_or_done(self, old: Local, value: Any) -> bool:
        """Whether a name's old meaning is over, though it was given in another block."""
        is_open = any(old.home is block for block in self._open)
        if isinstance(old.value, Scalar) and isinstance(value, Scalar):
            return True
        return not is_open and isinstance(old.value, Array) != isinstance(value, Array)

    def _is_own_array(self, value: Any) -> bool:
        return isinstance(value, View) and value in self.body.buffers

    def _is_new(self, value: Any) -> bool:
        """Whether it is an array that has no name yet."""
        named = (
            local.value.storage for local in self.scope.values() if isinstance(local.value, View)
        )
        return isinstance(value, Computed) or (
            self._is_own_array(value) and value.storage not in named
        )

    def _pointing(self, hint: str, to: View | Record) -> View | Record:
        body = self.body
        name = body.pointer(hint, to)
        is_choice = to.pointer.startswith("(")
        body.emit(f"{name} = {to.pointer[1:-1] if is_choice else to.pointer};", sets=name)
        if isinstance(to, Record):
            return replace(to, text=name, indirect=True)
        shape = body.held(to.shape, f"{hint}_length")
        return replace(
            to,
            base=name,
            offset=scalar(0),
            shape=shape,
            table=None,
            energy=body.held(to.energy, f"{hint}_energy"),
        )

    # In NumPy, `state.a = b` and `a = b` give an array another name. In C its elements are copied.

    def call(self, callee: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        before = len(self.body.rebinds)
        result = super().call(callee, arguments, keywords)
        for name in self._live_views(self.body.rebinds[before:]):
            raise Untranslatable(
                f"this call replaces the array that {name} refers to. Copy it first"
            )
        return result

    def _live_views(self, storage: Collection[str]) -> set[str]:
        """The names of views into the storage that may yet be read."""
        views = {
            name
            for name, local in self.scope.items()
            if isinstance(local.value, View) and overlap(local.value.storage, storage)
        }
        if not views:
            return views
        later, again = self.source.read_after(self._current)
        outer = {name for name in views if self.scope[name].home is not self.body.block}
        waiting = {name for name in views if name.startswith(WAITING)}
        return (views & later) | (outer & again) | waiting

    def _replace(self, target: View, value: Any, own_name: str = "") -> None:
        """Give the target new elements, and leave every other name with what NumPy would."""
        body, sharing = self.body, self.body.unit.sharing
        place = self.source.place_of(self._current)
        if isinstance(value, Array) and len(value.shape) != len(target.shape):
            raise arrays.unequal(target.shape, value.shape)
        if isinstance(value, Array) and target.type.kind < value.type.kind == Kind.REAL:
            raise Untranslatable("this array holds whole numbers. Make it with floats")
        is_own = isinstance(value, View) and body.owns(value.storage)
        of_old = self._live_views(target.storage) - {own_name}
        of_new = self._live_views(value.storage) if is_own else set()

        for name in sorted(of_old | of_new):
            local = self.scope[name]
            if local.home is not body.block or (name in of_new and local.value != value):
                what = "another value" if name.startswith(WAITING) else name
                raise Untranslatable(f"{what} refers to one of these arrays. Make it a copy")
            if name in of_new:
                local.value = target
            else:
                kept = body.copied(local.value, f"old_{name}")
                local.value = replace(kept, read_only="an array that has been replaced")
                sharing.join(kept.storage | target.storage, place)
                sharing.passing |= kept.storage
        if isinstance(value, View):
            itself = {f"{each} again" for each in value.storage & target.storage}
            sharing.join(target.storage | value.storage | itself, place)
            sharing.passing |= value.storage if is_own else set()
        body.store_all(target, value if isinstance(value, Array) else scalar(value))


def _is_all_of(member: View, value: Any) -> bool:
    return (
        isinstance(value, View)
        and (value.storage, value.strides) == (member.storage, member.strides)
        and all(map(arrays.same_size, member.shape, value.shape))
    )
