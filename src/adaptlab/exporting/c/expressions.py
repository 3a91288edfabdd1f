"""The walk over expressions.

A value is a `Scalar`, an array, a record, a tuple of values, or any other Python object, such as
the filter itself, which is then known in full.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from adaptlab.exporting.c import arithmetic, arrays, code, indexing, library, scalars
from adaptlab.exporting.c.arrays import Array, Computed, Record, Records, View
from adaptlab.exporting.c.body import Body, Variable
from adaptlab.exporting.c.code import Block
from adaptlab.exporting.c.scalars import Scalar, Untranslatable, scalar
from adaptlab.exporting.c.source import Source

SYMBOLS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Pow: "**", ast.MatMult: "@", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}


@dataclass
class Local:
    """What a Python name stands for."""

    value: Any
    home: Block  # Where it was first assigned.
    variable: Variable | None = None


class Expressions:
    def __init__(self, body: Body, source: Source) -> None:
        self.body, self.source = body, source
        self.scope: dict[str, Local] = {}

    def value(self, node: ast.expr | None) -> Any:
        body = self.body
        match node:
            case None:
                return None
            case ast.Constant(constant):
                return body.unit.lift(constant)
            case ast.Name(name):
                return self._named(name)
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner), name)
            case ast.Subscript(owner, index):
                return self._item(*self.values([owner, index]))
            case ast.Tuple(parts) | ast.List(parts):
                return tuple(self.values(parts))
            case ast.Slice(start, stop, step):
                return slice(*self.values([start, stop, step]))
            case ast.UnaryOp(ast.Not(), operand):
                return scalars.negation(self._truth_or_number(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return arithmetic.negative(body, self.value(operand))
            case ast.UnaryOp(ast.Invert(), operand):
                return arithmetic.invert(body, self.value(operand))
            case ast.UnaryOp(_, operand):
                return self.value(operand)
            case ast.Compare(a, [ast.Is() | ast.IsNot() as op], [b]):
                return scalar((self.value(a) is self.value(b)) == isinstance(op, ast.Is))
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in SYMBOLS:
                return self.operate(op, *self.values([a, b]))
            case ast.Compare(first, ops, others) if all(type(op) in SYMBOLS for op in ops):
                return self._chain(self.value(first), ops, others)
            case ast.BoolOp(op, operands):
                return self._logic(isinstance(op, ast.And), operands, self.value)
            case ast.IfExp(test, chosen, otherwise):
                options = (partial(self.value, each) for each in (chosen, otherwise))
                return self._either(self.test(test), *options)
            case ast.Call(function, arguments, keywords) if all(each.arg for each in keywords):
                callee, *values = self.values([function, *arguments, *(k.value for k in keywords)])
                named = {str(each.arg): values.pop() for each in reversed(keywords)}
                return self.call(callee, tuple(values), named)
        raise Untranslatable(f"`{ast.unparse(node)}` has no form in C")

    def values(self, nodes: Sequence[ast.expr | None]) -> list[Any]:
        """Operands, from left to right. One that a later call might change is first kept."""
        body, found = self.body, []
        for node in nodes:
            found.append((self.value(node), len(body.block), body.effects))
        values = [value for value, _, _ in found]
        for k, (value, place, effects) in reversed(list(enumerate(found))):
            reads = isinstance(value, Computed) or (isinstance(value, Scalar) and value.reads)
            if reads and effects != body.effects:
                with body.inside([]) as keeping:
                    values[k] = body.held(value, "before")
                body.block[place:place] = keeping
        return values

    def test(self, node: ast.expr) -> Scalar:
        return scalars.truth(self._truth_or_number(node))

    def operate(self, op: ast.AST, a: Any, b: Any) -> Any:
        if (symbol := SYMBOLS[type(op)]) == "@":
            return library.matmul(self.body, a, b)
        if isinstance(a, str) and symbol in ("==", "!="):
            return scalar((a == b) == (symbol == "=="))
        return arithmetic.operate(self.body, a, b, symbol=symbol)

    def call(self, callee: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if isinstance(callee, partial):  # A method of an array.
            callee, arguments = callee.func, callee.args + arguments
        return self.body.unit.call(self.body, callee, arguments, keywords)

    def _named(self, name: str) -> Any:
        if name in self.scope:
            return self.scope[name].value
        if name in self.source.assigned:
            raise Untranslatable(f"{name} is known only inside the branch or loop that sets it")
        if name not in self.source.globals:
            raise Untranslatable(f"{name} is not defined")
        return self.body.unit.lift(self.source.globals[name], name)

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Record):
            constants = owner.struct.constants
            return self.body.unit.lift(constants[name], name) if name in constants else owner[name]
        if not isinstance(owner, Scalar | Array):
            return self.body.unit.attribute(owner, name)
        if name in library.METHODS:
            return partial(library.METHODS[name], owner)
        if name not in library.ATTRIBUTES:
            raise Untranslatable(f".{name} has no form in C")
        return library.ATTRIBUTES[name](self.body, owner)

    def _item(self, owner: Any, index: Any) -> Any:
        if isinstance(owner, Array):
            return indexing.subscript(self.body, owner, index)
        if isinstance(owner, Records):
            return owner.at((indexing.position(self.body, index, *owner.shape),))
        if isinstance(owner, Record) and isinstance(index, str):
            return owner[index]
        if isinstance(owner, tuple) and getattr(index, "known", None) in range(
            -len(owner), len(owner)
        ):
            return owner[index.known]
        raise Untranslatable("only an array can be indexed like this")

    def _truth_or_number(self, node: ast.expr) -> Scalar:
        if isinstance(node, ast.BoolOp):
            return scalar(self._logic(isinstance(node.op, ast.And), node.values, self.test))
        return _as_condition(self.value(node))

    def _chain(self, left: Any, ops: list[ast.cmpop], nodes: list[ast.expr]) -> Any:
        """`a < b < c`, in which b is worked out once."""
        left = self.body.simple(scalar(left), "compared")
        right = self.body.simple(scalar(self.value(nodes[0])), "compared")
        holds = self.operate(ops[0], left, right)
        if len(ops) == 1:
            return holds
        return self._either(holds, lambda: self._chain(right, ops[1:], nodes[1:]), lambda: holds)

    def _logic(self, both: bool, nodes: list[ast.expr], evaluate: Callable[[ast.expr], Any]) -> Any:
        first = evaluate(nodes[0])
        if len(nodes) == 1:
            return first
        rest, same = partial(self._logic, both, nodes[1:], evaluate), lambda: first
        return self._either(_as_condition(first), *((rest, same) if both else (same, rest)))

    def _either(self, condition: Scalar, *options: Callable[[], Any]) -> Any:
        """One of two values, with the statements that only that one needs."""
        body = self.body
        if condition.known is not None:
            return options[not condition.known]()
        blocks: list[Block] = [[], []]
        values = []
        for block, option in zip(blocks, options, strict=True):
            with body.inside(block):
                values.append(option())
        a, b = values
        if not any(blocks) and isinstance(a, View) and isinstance(b, View):
            return _either_view(condition, a, b)
        if not any(blocks):
            return arithmetic.where(body, condition, a, b)
        variable = body.variable("chosen", scalar(a).type | scalar(b).type)
        for block, value in zip(blocks, values, strict=True):
            with body.inside(block):
                body.assign(variable, value)
        body.block.append(code.branches(scalars.truth(condition).text, *blocks))
        return body.read(variable)


def _as_condition(value: Any) -> Scalar:
    if isinstance(value, Array):
        raise Untranslatable("an array is neither true nor false")
    return value if isinstance(value, Scalar) else scalar(bool(value))


def _either_view(condition: Scalar, a: View, b: View) -> View:
    alike = (a.type, a.strides) == (b.type, b.strides)
    if not (alike and all(map(arrays.same_size, a.shape, b.shape))):
        raise Untranslatable("the two arrays must be laid out alike")
    test = scalars.truth(condition).enclosed(scalars.CHOICE + 1)
    either = replace(a, storage=a.storage | b.storage, read_only=a.read_only or b.read_only)
    return replace(
        either, base=f"({test} ? {a.pointer} : {b.pointer})", offset=scalar(0), table=None
    )
