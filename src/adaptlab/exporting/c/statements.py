"""The walk over statements. Where a loop or a branch sets a name, its value is no longer known."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from adaptlab.compiled.diagnosis import RuleError
from adaptlab.exporting.c import code, library, names, scalars
from adaptlab.exporting.c.assignments import Assignments
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.code import Block, Compound
from adaptlab.exporting.c.expressions import Local
from adaptlab.exporting.c.scalars import Scalar, Untranslatable, scalar
from adaptlab.exporting.c.source import REFUSAL, Source, assigned_in

RUN = 8  # The passes of a hot loop that are unrolled together.


class MustBeInlined(Exception):
    """A function returns what a C function cannot: an array or a tuple."""


class Statements(Assignments):
    """One call of a Python function. If it is `inlined`, it writes into its caller's body."""

    def __init__(self, body: Body, source: Source, inlined: bool) -> None:
        super().__init__(body, source)
        self.inlined, self.returned = inlined, None

    def run(self, nodes: list[ast.stmt]) -> bool:
        """Translate a block, and return whether it always ends in a jump."""
        block = self.body.block
        for node in nodes:
            self._current, start = node, len(block)
            try:
                ended = self._statement(node)
            except Untranslatable as error:
                if not self.source.is_users:
                    raise
                raise RuleError(REFUSAL, str(error), *self.source.place_of(node)) from None
            if len(block) > start:
                comment, spaced = self.source.remarks(node)
                block[start].comment = "\n".join(filter(None, [comment, block[start].comment]))
                block[start].spaced |= spaced
            if ended:
                return True
        return False

    def _statement(self, node: ast.stmt) -> bool:
        match node:
            case ast.Pass() | ast.AnnAssign(value=None):
                pass
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                self._assign_all(targets, self.value(value))
            case ast.AnnAssign(target, _, value):
                self._assign(target, self.value(value))
            case ast.AugAssign(target, op, value):
                self._update(target, op, value)
            case ast.Return(value):
                self._return(self.value(value))
                return True
            case ast.Break() | ast.Continue():
                self.body.emit(f"{ast.unparse(node)};")
                return True
            case ast.If(test, chosen, otherwise):
                return self._if(self.test(test), chosen, otherwise)
            case ast.While(orelse=[]):
                self._while(node)
            case ast.For(orelse=[]):
                return self._for(node)
            case _:
                raise Untranslatable("this kind of statement has no form in C")
        return False

    def _return(self, value: Any) -> None:
        if self.inlined:
            if len(self._open) > 1:
                raise Untranslatable("an array or a tuple can be returned only at a function's end")
            self.returned = value
        elif isinstance(value, Scalar):
            self.body.results.append(value)
            self.body.emit(f"return {self.body.reclaim(value) or value.text};")
        elif value is None:
            self.body.results.append(None)
            self.body.emit("return;")
        else:
            raise MustBeInlined

    # Branches and loops.

    def _forget(self, nodes: list[ast.stmt]) -> None:
        for name in sorted(assigned_in(nodes) & self.scope.keys()):
            if isinstance((local := self.scope[name]).value, Scalar):
                if local.variable is None:
                    self.bind(name, local.value)
                self.scope[name].value = self.body.read(self.scope[name].variable)  # type: ignore[arg-type]

    @contextmanager
    def _nested(self, nodes: list[ast.stmt], block: Block) -> Iterator[None]:
        self._open.append(block)
        with self.body.inside(block):
            yield
        self._open.pop()
        for name, local in list(self.scope.items()):
            if local.home is block and not (local.variable or self._is_own_array(local.value)):
                del self.scope[name]
        self._forget(nodes)

    def _if(self, condition: Scalar, *options: list[ast.stmt]) -> bool:
        if condition.known is not None:
            return self.run(options[not condition.known])
        self._forget([*options[0], *options[1]])
        blocks: list[Block] = [[], []]
        ended = []
        for nodes, block in zip(options, blocks, strict=True):
            with self._nested(nodes, block):
                ended.append(self.run(nodes))
        self.body.block.append(code.branches(condition.text, *blocks))
        return all(ended)

    def _while(self, node: ast.While) -> None:
        self._forget(node.body)
        block: Block = []
        with self._nested(node.body, block):
            condition, heading = self.test(node.test), "for (;;)"
            if condition.known is not None and not block:
                if not condition.known:
                    return
            elif block:
                block.append(
                    code.branches(scalars.negation(condition).text, [code.Line("break;")], [])
                )
            else:
                heading = f"while ({condition.text})"
            self.run(node.body)
        self.body.block.append(Compound([(heading, block)]))

    def _for(self, node: ast.For) -> bool:
        values = self.value(node.iter)
        jumps = any(isinstance(each, ast.Break | ast.Continue) for each in ast.walk(node))
        if isinstance(values, tuple):
            if jumps:
                raise Untranslatable("a loop over a tuple cannot have break or continue")
            return any(self._round(node, each) for each in values)
        over = library.iteration(self.body, values)
        ends = over.start.known, over.stop.known
        if None not in ends and len(counts := range(*ends, over.step)) <= (0 if jumps else 1):
            return any(self._round(node, (over.item or scalar)(scalar(k))) for k in counts)
        self._loop(node, over)
        return False

    def _round(self, node: ast.For, item: Any) -> bool:
        """One pass through a loop's body."""
        name = getattr(node.target, "id", "")
        self._drop_count(name)
        is_count = isinstance(item, Scalar) and (item.known is not None or item.text.isidentifier())
        if name and is_count and name not in self.scope:
            self.scope[name] = Local(item, self.body.block)  # It needs no variable of its own.
        else:
            self._assign(node.target, item)
        return self.run(node.body)

    def _drop_count(self, name: str) -> None:
        """Forget what an earlier loop has left in a name."""
        if name in self.scope and self.scope[name].variable is None:
            del self.scope[name]

    def _loop(self, node: ast.For, over: library.Iteration) -> None:
        body, stop, name = self.body, over.stop, getattr(node.target, "id", "")
        self._drop_count(name)
        self._forget([node])
        changing = (self.scope[each].variable for each in assigned_in([node]) & {*self.scope})
        if stop.reads or names.words(stop.text) & {each.name for each in changing if each}:
            stop = body.held(stop, "stop")
        over = replace(over, stop=stop)
        if body.unit.is_hot(self.source.function) and _pays_to_unroll(node, over):
            self._in_runs(node, over)
        else:
            self._counted(node, over)

    def _counted(self, node: ast.For, over: library.Iteration) -> None:
        body, hint = self.body, "k" if over.item else getattr(node.target, "id", "k")
        with (
            body.counting(hint, over.start, over.stop, over.step, over.unrolled) as k,
            self._nested([node], body.block),
        ):
            self._round(node, (over.item or scalar)(k))

    def _in_runs(self, node: ast.For, over: library.Iteration) -> None:
        """Compilers unroll a short loop of fixed length well, and any other badly."""
        whole = self.body.simple(scalars.binary("//", over.stop, scalar(RUN)) * RUN, "whole")
        with self.body.counting("run", over.start, whole, RUN) as first:
            self._counted(node, replace(over, start=first, stop=first + RUN, unrolled=True))
        if whole.known is None or whole.known < over.stop.known:
            self._counted(node, replace(over, start=whole))


def _pays_to_unroll(node: ast.For, over: library.Iteration) -> bool:
    inner = (each for statement in node.body for each in ast.walk(statement))
    is_plain = not any(
        isinstance(each, ast.For | ast.While | ast.Break | ast.Continue) for each in inner
    )
    return is_plain and (over.start.known, over.step) == (0, 1) and not over.stop.lies_in(0, RUN)
