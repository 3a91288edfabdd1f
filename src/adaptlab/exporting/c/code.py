"""C statements: removing those with no effect, declaring variables, and laying them out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from adaptlab.exporting.c import names

INDENT = "    "


@dataclass(eq=False)
class Line:
    text: str
    #: The function's own variable or array that it writes to. If nothing reads that, it can go.
    sets: str = ""
    #: What must then remain: a call with side effects.
    effect: str = ""
    comment: str = ""
    spaced: bool = False  # Whether a blank line comes before it.

    def defines(self, name: str) -> bool:
        target, _, value = self.text.partition(" = ")
        return target == name and name not in names.words(value)


@dataclass(eq=False)
class Compound:
    """A loop, or the branches of an `if`: each part is a heading and a block."""

    parts: list[tuple[str, "Block"]]
    unrolled: bool = False
    comment: str = ""
    spaced: bool = False


Block = list[Line | Compound]


def branches(condition: str, chosen: Block, otherwise: Block) -> Compound:
    match otherwise:
        case [Compound([(heading, block), *rest], comment="")] if heading.startswith("if"):
            others = [(f"else {heading}", block), *rest]
        case _:
            others = [("else", otherwise)]
    return Compound([(f"if ({condition})", chosen), *others])


def words(block: Block, *, read: bool = False) -> set[str]:
    """The identifiers that a block mentions, or only those that it reads for another's sake."""
    found: set[str] = set()
    for each in block:
        if isinstance(each, Line):
            found |= names.words(each.text) - {each.sets if read else ""}
        else:
            found |= {"UNROLL"} if each.unrolled else set()
            for heading, inner in each.parts:
                found |= names.words(heading) | words(inner, read=read)
    return found


def texts(block: Block) -> Iterator[str]:
    """All its code, with no comments."""
    for each in block:
        for text, inner in [(each.text, [])] if isinstance(each, Line) else each.parts:
            yield text
            yield from texts(inner)


def prune(block: Block) -> None:
    """Remove assignments that nothing reads, and the loops and branches that they leave empty."""
    changed = True
    while changed:
        changed = False
        for name in {line.sets for line in _lines_in(block) if line.sets}:
            for scope in [scope for scope, _ in _definitions(block, name) or ()] or [block]:
                if name not in words(scope, read=True):
                    changed |= _remove_assignments(scope, name)
        changed |= _remove_empty(block)


def _lines_in(block: Block) -> Iterator[Line]:
    for each in block:
        if isinstance(each, Line):
            yield each
        else:
            for _, inner in each.parts:
                yield from _lines_in(inner)


def _remove_assignments(block: Block, name: str) -> bool:
    found = [line for line in _lines_in(block) if line.sets == name]
    for line in found:
        line.text, line.sets = line.effect and f"{line.effect};", ""
    return bool(found)


def _remove_empty(block: Block) -> bool:
    changed = False
    for each in (each for each in block if isinstance(each, Compound)):
        for _, inner in each.parts:
            changed |= _remove_empty(inner)
        while each.parts and not each.parts[-1][1]:
            changed, _ = True, each.parts.pop()
    block[:] = [each for each in block if (each.text if isinstance(each, Line) else each.parts)]
    return changed


def declare(block: Block, declarations: Mapping[str, str]) -> None:
    """Declare each variable where it is first assigned, or else ahead of all that use it."""
    for name, declaration in declarations.items():
        definitions = _definitions(block, name)
        for _, line in definitions or []:
            line.text = declaration + line.text.removeprefix(name)
        if definitions is None:
            first = next(each for each in block if name in words([each]))
            line = Line(f"{declaration};" if declaration.endswith("]") else f"{declaration} = 0;")
            line.spaced, first.spaced = first.spaced, False
            block.insert(block.index(first), line)


def _definitions(block: Block, name: str) -> list[tuple[Block, Line]] | None:
    """Separate blocks that hold all its uses, each with the assignment that comes before those."""
    found: list[tuple[Block, Line]] = []
    for each in (each for each in block if name in words([each])):
        if isinstance(each, Line):
            return [(block, each)] if each.defines(name) and not found else None
        for heading, inner in each.parts:
            if name in names.words(heading) or (within := _definitions(inner, name)) is None:
                return None
            found += within
    return found


def lines(block: Block, spell: Callable[[str], str] = str, indent: str = INDENT) -> Iterator[str]:
    """The finished text. `spell` gives each piece of code its final names and literals."""
    for place, each in enumerate(block):
        if each.spaced and place:
            yield ""
        if each.comment:
            yield from names.comment(each.comment, indent)
        if isinstance(each, Line):
            yield from wrapped(spell(each.text), indent)
            continue
        if each.unrolled:
            yield f"{indent}UNROLL"
        for part, (heading, inner) in enumerate(each.parts):
            yield from wrapped(f"{'} ' if part else ''}{spell(heading)} {{", indent)
            yield from lines(inner, spell, indent + INDENT)
        yield f"{indent}}}"


def wrapped(text: str, indent: str = "") -> Iterator[str]:
    """Break a long line after a comma or before an operator, inside as few brackets as can be."""
    margin = indent
    while len(margin + text) > names.WIDTH:
        depth, breaks = 0, []
        for place, character in enumerate(text[: names.WIDTH - len(margin)]):
            depth += (character in "([") - (character in ")]")
            following = text[place + 1 :].partition(" ")[0]
            tightness = 0 if text[place - 1] == "," else _BREAKS.get(following)
            if character == " " and place > 24 and tightness is not None:
                breaks.append((-depth, -tightness, place))
        if not breaks:
            break
        *_, place = max(breaks)
        yield margin + text[:place]
        text, margin = text[place + 1 :], indent + 2 * INDENT
    yield margin + text


_BREAKS = {"?": 1, ":": 1, "||": 2, "&&": 3, ">": 4, "<": 4, "+": 5, "-": 5, "*": 6, "/": 6}
