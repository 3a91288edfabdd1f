"""Everything for writing a rule of your own. The built-in filters use nothing else."""

from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.primitives import (
    abs2,
    add_conjugate,
    add_scaled,
    anywhere,
    as_complex,
    blend,
    copy,
    delay,
    dot,
    energy,
    fill,
    from_parts,
    inner,
    mix,
    push,
    scale,
    sign,
    where,
)
from adaptlab.filters.base import Filter

__all__ = [
    "Filter",
    "RuleError",
    "abs2",
    "add_conjugate",
    "add_scaled",
    "anywhere",
    "as_complex",
    "blend",
    "copy",
    "delay",
    "dot",
    "energy",
    "fill",
    "from_parts",
    "inner",
    "mix",
    "push",
    "scale",
    "sign",
    "where",
]
