"""Assignments: what names stand for, and what happens to memory.

A name that is assigned again in the block where it began simply means something new. Assigned
inside a loop or a branch, it must stay the same C variable.
"""

import ast
from dataclasses import replace
from typing import Any

from adaptlab.exporting.c import arrays, indexing, names
from adaptlab.exporting.c.arrays import Array, Blank, Computed, Record, View, overlap
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.expressions import Expressions, Local
from adaptlab.exporting.c.scalars import Scalar, Untranslatable, scalar
from adaptlab.exporting.c.source import Source, read_in


class Assignments(Expressions):
    def __init__(self, body: Body, source: Source) -> None:
        super().__init__(body, source)
        self._open = [body.block]  # The blocks around the statement at hand.
        self._current: ast.stmt = source.tree

    def _assign_all(self, targets: list[ast.expr], value: Any) -> None:
        if len(targets) > 1 and not isinstance(targets[0], ast.Name):
            value = self.body.simple(value) if isinstance(value, Scalar) else self.body.held(value)
        for target in targets:
            self._assign(target, value)
            value = self.scope[target.id].value if isinstance(target, ast.Name) else value

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Tuple(parts) | ast.List(parts):
                for part, each in zip(parts, self._unpacked(parts, value), strict=True):
                    self._assign(part, each)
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
            wish = f"new_{getattr(target, 'id', getattr(target, 'attr', 'value'))}"
            if any(self._changes(earlier, value) for earlier in targets[:k]):
                is_old = isinstance(value, View) and any(
                    isinstance(t, ast.Attribute) for t in targets
                )
                value = self.body.copied(value, wish) if is_old else self.body.held(value, wish)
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
        if isinstance(target, ast.Attribute) and isinstance(
            owner := self.value(target.value), Record
        ):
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
        self.body.unit.changed_in_place.update(view.storage)

    def _set_member(self, record: Any, name: str, value: Any) -> None:
        if not isinstance(record, Record):
            raise Untranslatable("only the state can change. Declare this in start()")
        member, storage = record[name], f"{record.storage}.{name}"
        if isinstance(member, Scalar):
            self.body.store_member(record, name, scalar(value))
        elif not isinstance(member, View):
            raise Untranslatable(f"{name} cannot be replaced as a whole")
        elif not (isinstance(value, View) and arrays.sample(value) == arrays.sample(member)):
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
            if not (self._is_own_array(old.value) and isinstance(value, Array)):
                raise Untranslatable(
                    f"{name} must stay a number, or an array of its own, in a branch or a loop"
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

    def _pointing(self, wish: str, to: View | Record) -> View | Record:
        body = self.body
        name = body.pointer(wish, to)
        is_choice = to.pointer.startswith("(")
        body.emit(f"{name} = {to.pointer[1:-1] if is_choice else to.pointer};", sets=name)
        if isinstance(to, Record):
            return replace(to, text=name, indirect=True)
        shape = body.held(to.shape, f"{wish}_length")
        return replace(
            to,
            base=name,
            offset=scalar(0),
            shape=shape,
            table=None,
            energy=body.held(to.energy, f"{wish}_energy"),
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

    def _live_views(self, storage: Any) -> list[str]:
        """The names of views into the storage that a later statement may read."""
        if not storage:
            return []
        now, tree = self._current, self.source.tree
        later = [
            each
            for each in ast.walk(tree)
            if isinstance(each, ast.stmt) and each.lineno > (now.end_lineno or 0)
        ]
        loops = [
            each
            for each in ast.walk(tree)
            if isinstance(each, ast.For | ast.While) and now in ast.walk(each)
        ]
        read_later, read_again = read_in(later), read_in(loops)
        return [
            name
            for name, local in self.scope.items()
            if isinstance(local.value, View)
            and overlap(local.value.storage, storage)
            and (name in read_later or (name in read_again and local.home is not self.body.block))
        ]

    def _replace(self, target: View, value: Any, own_name: str = "") -> None:
        """Give the target new elements, and leave every other name with what NumPy would."""
        body = self.body
        if isinstance(value, Array) and len(value.shape) != len(target.shape):
            raise arrays.unequal(target.shape, value.shape)
        is_view = isinstance(value, View) and not value.read_only
        of_old = {*self._live_views(target.storage)} - {own_name}
        of_new = (
            {*self._live_views(value.storage if is_view and body.owns(value.storage) else [])}
            - of_old
            - {own_name}
        )
        for name in sorted(of_old | of_new):
            local = self.scope[name]
            if local.home is not body.block or (name in of_new and local.value != value):
                raise Untranslatable(f"{name} refers to one of these arrays. Make it a copy")
            if name in of_old:
                kept = body.copied(local.value, f"old_{name}")
                local.value = replace(kept, read_only=f"{name}, which has been replaced,")
            else:
                local.value = target
        if is_view and not body.owns(value.storage):
            body.unit.shared[target.storage | value.storage] = self.source.place_of(self._current)
        body.store_all(target, value if isinstance(value, Array) else scalar(value))
