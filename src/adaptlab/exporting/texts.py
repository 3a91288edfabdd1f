"""The text of the header and of the C file."""

import inspect
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np

from adaptlab.exporting.c import arrays, names, scalars
from adaptlab.exporting.c.arrays import Struct
from adaptlab.exporting.c.listing import type_of
from adaptlab.exporting.c.scalars import Type
from adaptlab.exporting.program import Program
from adaptlab.filters import FILTERS, Filter
from adaptlab.filters.rule import describe

MARK = "Written by adaptlab"  # A file that does not say so is never overwritten.

_MACROS = "H CHANNELS OUTPUTS EMITTED WEIGHTS DELAY LATENCY DIVERGED OUT_OF_RANGE"
_INCLUDES = {
    "complex.h": r"_Complex|\bI\b",
    "limits.h": "",
    "math.h": r"\b(float|double)\b",
    "stdbool.h": r"\b(bool|true|false)\b",
    "string.h": "",
}

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("adaptlab.exporting"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters["comment"] = lambda text: "\n".join(names.comment(text))


@dataclass(frozen=True)
class Memory:
    """In bytes, where an int has 32 bits and each type is aligned to its size."""

    state: int
    tables: int
    stack: int  # Of all the arrays in all the functions, so at least what any call needs for them.

    @classmethod
    def of(cls, program: Program) -> "Memory":
        def size(type: Type | Struct) -> int:
            return _layout(type, program.single)[0]

        listing = program.unit.listing
        return cls(
            size(program.struct),
            sum(size(type_of(table)) * table.size for table in listing.tables()),
            sum(size(view.type) * arrays.size_of(view).known for view in listing.stack_arrays()),
        )

    def __str__(self) -> str:
        parts = (
            (self.state, "of state"),
            (self.tables, "of constant tables"),
            (self.stack, "of arrays on the stack, at most"),
        )
        return "; ".join(f"{count:,} bytes {what}" for count, what in parts if count)


def _layout(type: Type | Struct, single: bool) -> tuple[int, int]:
    """Its size and its alignment."""
    if isinstance(type, Type):
        plain, _, is_complex = scalars.spelled(type.name, single).partition(" ")
        size = {"bool": 1, "int16_t": 2, "int64_t": 8, "double": 8}.get(plain, 4)
        return size * (2 if is_complex else 1), size
    end = strictest = 0
    for member in type.members.values():
        size, alignment = _layout(member.type, single)
        end += -end % alignment + size * max(int(np.prod(member.shape)), 1)
        strictest = max(strictest, alignment)
    return end + -end % strictest, strictest


def credit() -> str:
    return f"{MARK} {version('adaptlab')}. To change it, export it again."


def source(program: Program, filter: Filter, stem: str) -> str:
    macros = {f"{program.name.upper()}_{end}" for end in _MACROS.split()}
    code = program.unit.listing.text(program.single, macros)
    return TEMPLATES.get_template("source.c.jinja").render(
        banner=f"{stem}.c: {filter}\n\nThe header says how to use it.\n{credit()}",
        stem=stem,
        includes=[name for name, sign in _INCLUDES.items() if re.search(sign, code)],
        code=code,
    )


def header(
    program: Program, filter: Filter, stem: str, notes: Mapping[str, str], has_weights: bool
) -> str:
    sections = {
        "Parameters": "\n".join(_parameters(filter)),
        **notes,
        "Scaling": program.scaling,
        "Memory": f"{Memory.of(program)}. It uses no heap, and has no variables of its own.",
    }
    paragraphs = [f"{stem}.h: {filter}", credit(), *_descriptions(filter)]
    paragraphs += [f"{title}:\n{_indented(text)}" for title, text in sections.items()]
    return TEMPLATES.get_template("header.h.jinja").render(
        banner="\n\n".join(paragraphs),
        program=program,
        signals=program.signals,
        name=program.name,
        NAME=program.name.upper(),
        weight_count=arrays.size_of(program.weights).known,
        has_weights=has_weights,
        structs=[scalars.spelled(each, program.single) for each in program.struct.definitions()],
        prototypes={
            name.removeprefix(f"{program.name}_"): text
            for name, text in program.unit.listing.prototypes(program.single).items()
        },
    )


def _descriptions(filter: Filter) -> Iterator[str]:
    """Each class's docstring as far as its last equation, or with none, its parents' too."""
    for layer in describe(filter).layers:
        kinds = [kind for kind in type(layer).__mro__[1:] if kind in FILTERS.values()]
        for kind in type(layer), *kinds:
            doc = inspect.cleandoc(kind.__doc__ or "")
            if doc.startswith(f"{kind.__name__}("):  # Which is what a dataclass makes up.
                continue
            paragraphs = re.split(r"\n\n\w+\n-{3,}", doc)[0].split("\n\n")
            with_equations = [k for k, each in enumerate(paragraphs) if re.search("←| = ", each)]
            whose = "" if kind is type(layer) else f"It builds on {kind.__name__}. "
            yield whose + "\n\n".join(paragraphs[: max(with_equations, default=0) + 1])
            if with_equations:
                break


def _parameters(filter: Filter) -> list[str]:
    def shown(value: Any) -> str:
        if np.ndim(value):
            return f"an array of shape {np.shape(value)}"
        return "left out" if value is None else str(value)

    values = filter.parameters().items()
    return [f"{name} = {shown(value)}" for name, value in values if not isinstance(value, Filter)]


def _indented(text: str) -> str:
    hanging = "\n" in text  # It is a list.
    wrap = textwrap.TextWrapper(
        names.WIDTH - 4, initial_indent="  ", subsequent_indent="  " * (1 + hanging)
    )
    return "\n".join(map(wrap.fill, text.splitlines()))
