"""The constants, tables and functions of one C file, and its finished text.

Until then each has a provisional name, such as `_12`, which no variable can have. Only those that
turn out to be used are written, and given their Python names.
"""

import re
import textwrap
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from adaptlab.checks import Array
from adaptlab.exporting.c import code, names, scalars
from adaptlab.exporting.c.arrays import View
from adaptlab.exporting.c.code import Block
from adaptlab.exporting.c.scalars import Scalar, Type, scalar


@dataclass
class Routine:
    """A C function. In its heading NAME stands for its name."""

    heading: str
    block: Block
    comment: str = ""
    stack: list[View] = field(default_factory=list)

    @property
    def is_public(self) -> bool:
        return not self.heading.startswith("static")


Content = Scalar | Array | str | Routine  # A constant, a table, a function written in C, or ours.


def type_of(table: Array) -> Type:
    if table.dtype.kind not in "biu":
        return scalars.COMPLEX if table.dtype.kind == "c" else scalars.REAL
    span = int(table.min(initial=0)), int(table.max(initial=0))
    bits = 1 + max(max(end, ~end).bit_length() for end in span)
    return scalars.BOOL if table.dtype.kind == "b" else replace(scalars.word(bits), span=span)


class Listing:
    def __init__(self) -> None:
        self._provisional: dict[Hashable, str] = {}
        self._contents: dict[str, Content] = {}
        self._hints: dict[str, Sequence[str]] = {}

    def add(self, hints: Sequence[str], content: Content) -> str:
        """Return its provisional name, or that of its twin. `hints` are names, the best first."""
        if isinstance(content, Routine):
            key: Hashable = content.heading, content.comment, *code.lines(content.block)
        else:
            key = (content.dtype, content.tobytes()) if isinstance(content, np.ndarray) else content
        name = self._provisional.setdefault((hints[0], key), f"_{len(self._provisional)}")
        self._contents.setdefault(name, content)
        self._hints.setdefault(name, hints)
        return name

    def _used(self) -> dict[str, Content]:
        """What the public functions need, each after all that it needs in turn."""
        used: dict[str, Content] = {}

        def visit(name: str) -> None:
            if name not in used:
                content = self._contents[name]
                for needed in _needs(content) if isinstance(content, Routine) else ():
                    visit(needed)
                used[name] = content

        for name in self._public():
            visit(name)
        return used

    def _public(self) -> dict[str, Routine]:
        contents = self._contents.items()
        return {name: c for name, c in contents if isinstance(c, Routine) and c.is_public}

    def stack_arrays(self) -> list[View]:
        return [view for c in self._used().values() if isinstance(c, Routine) for view in c.stack]

    def tables(self) -> list[Array]:
        return [each for each in self._used().values() if isinstance(each, np.ndarray)]

    def prototypes(self, single: bool) -> dict[str, str]:
        public = {self._hints[name][0]: each for name, each in self._public().items()}
        return {
            name: "\n".join(code.wrapped(scalars.spelled(_named(each.heading, name), single)))
            for name, each in public.items()
        }

    def text(self, single: bool, macros: set[str]) -> str:
        used = self._used()
        final = {name: self._hints[name][0] for name in self._public()}
        taken = macros | names.LIBRARY | {*final.values()}
        for name in (name for name in used if name not in final):
            hints = self._hints[name]
            free = (hint for hint in hints if names.identifier(hint, taken) == hint)
            final[name] = next(free, names.identifier(hints[0], taken))
            taken.add(final[name])

        sections: dict[type, list[str]] = {Scalar: [], np.ndarray: [], str: [], Routine: []}
        for name, content in used.items():
            sections[type(content)].append("\n".join(_lines(name, content, final, macros, single)))
        constants, *others = sections.values()
        paragraphs = ["\n".join(constants), *(text for section in others for text in section)]
        return "\n\n".join(filter(None, paragraphs))


def _named(text: str, name: str) -> str:
    return text.replace("NAME(", f"{name}(", 1)


def _needs(routine: Routine) -> list[str]:
    provisional = (word for word in code.words(routine.block) if re.fullmatch(r"_\d+", word))
    return sorted(provisional, key=lambda name: int(name[1:]))


def _lines(
    name: str, content: Content, final: dict[str, str], macros: set[str], single: bool
) -> Iterator[str]:
    spell = partial(scalars.spelled, single=single)
    if isinstance(content, str):
        yield _named(content.strip(), final[name])
    elif isinstance(content, Scalar):
        yield spell(f"static const {content.type.name} {final[name]} = {content.text};")
    elif isinstance(content, np.ndarray):
        yield from table_lines(final[name], content, spell(type_of(content).name), single)
    else:
        # A variable must not hide what the function uses.
        heading = _named(content.heading, name)
        text = " ".join([heading, *code.texts(content.block)])
        used = {final[each] for each in _needs(content)} | {*re.findall(r"(\w+)\(", spell(text))}
        used |= set() if content.is_public else macros
        own = names.words(text) - {*re.findall(r"(\w+)\(", text)}
        changes = final | {each: names.identifier(f"the_{each}", own, used) for each in own & used}

        def finished(piece: str) -> str:
            return spell(names.renamed(piece, changes))

        yield from names.comment(content.comment) if content.comment else ()
        yield from [
            *code.wrapped(finished(heading)),
            "{",
            *code.lines(content.block, finished),
            "}",
        ]


def table_lines(name: str, values: Array, type: str, single: bool) -> Iterator[str]:
    items = [scalars.spelled(scalar(value).text, single) for value in values.ravel().tolist()]
    unbreakable = ", ".join(item.replace(" ", "~") for item in items or ["0"])
    yield f"static const {type} {name}[{max(len(items), 1)}] = {{"
    for line in textwrap.wrap(unbreakable, names.WIDTH - len(code.INDENT), break_on_hyphens=False):
        yield code.INDENT + line.replace("~", " ")
    yield "};"
