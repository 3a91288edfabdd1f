"""Subscripts, with NumPy's meaning.

Our own code has no index out of range, and no negative one but a literal. In a user's code, each
index is either proved to be in range or checked as the C runs.
"""

import math
from dataclasses import replace
from typing import Any

from adaptlab.exporting.c import arrays, loops
from adaptlab.exporting.c.arrays import Array, Computed, Indices, View
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.scalars import Kind, Scalar, Type, Untranslatable, binary, scalar


def subscript(body: Body, array: Array, index: Any) -> Array | Scalar:
    part = select(body, body.in_memory(array), index)
    return part if part.shape else part.at(())


def select(body: Body, view: View, index: Any) -> View:
    """The view that an index picks. For one element it has no dimensions."""
    axes = list(zip(view.shape, view.strides, strict=True))
    items = index if isinstance(index, tuple) else (index,)
    if sum(item is not None for item in items) > len(axes):
        raise Untranslatable(f"there are too many indices for {len(axes)} dimensions")
    starts, kept = [], []
    for item in items:
        if item is None:
            kept.append((scalar(1), 0))
            continue
        size, stride = axes.pop(0)
        if isinstance(item, slice):
            start, length, step = _slice(body, item, size)
            kept.append((length, stride * step))
        else:
            start = position(body, item, size)
        starts.append(start)
    kept += axes
    offset = view.place((*starts, *(scalar(0) for _ in axes)))
    shape, strides = tuple(size for size, _ in kept), tuple(stride for _, stride in kept)
    return replace(view, offset=offset, shape=shape, strides=strides, energy=None)


def _whole(value: Any) -> Scalar:
    if not isinstance(value, Scalar) or value.kind != Kind.INT:
        raise Untranslatable("an index must be one whole number, or a slice")
    return value


def position(body: Body, item: Any, size: Scalar) -> Scalar:
    index = _whole(item)
    if None not in (index.known, size.known) and not -size.known <= index.known < size.known:
        raise Untranslatable(f"index {index.known} is out of range for a size of {size.known}")
    least = size.span[0] if size.span else 0
    if index.lies_in(-least if body.checked else -math.inf, -1):
        return size + index
    if not body.checked or index.lies_in(0, least - 1):
        return index
    checked = body.call(loops.checked_index, index, size, body.unit.out_of_range)
    return known_to_lie(checked, size - 1)


def known_to_lie(value: Scalar, top: Scalar) -> Scalar:
    """The value, with the knowledge that it lies between 0 and `top`."""
    return replace(value, type=Type(Kind.INT, top.span and (0, max(top.span[1], 0))))


def _slice(body: Body, item: slice, size: Scalar) -> tuple[Scalar, Scalar, int]:
    """Its start, length and step."""
    step = 1 if item.step is None else _whole(item.step).known
    ends = [None if end is None else _whole(end) for end in (item.start, item.stop)]
    if not step:
        raise Untranslatable("the step of a slice must not change as the filter runs")
    if size.known is not None and all(end is None or end.known is not None for end in ends):
        first, last = (end.known if end else None for end in ends)
        picked = range(size.known)[first:last:step]
        return scalar(picked.start if picked else 0), scalar(len(picked)), step
    if step < 0:
        raise Untranslatable("a slice that runs backwards needs fixed ends")
    start = scalar(0) if ends[0] is None else _end(body, ends[0], size, is_start=True)
    stop = size if ends[1] is None else _end(body, ends[1], size, is_start=False)
    length = binary("//", stop - start + (step - 1), scalar(step))
    if body.checked and not length.lies_in(0, math.inf):
        length = body.call(max, length, scalar(0))
    return start, known_to_lie(length, size), step


def _end(body: Body, end: Scalar, size: Scalar, is_start: bool) -> Scalar:
    if end.lies_in(0, size.span[0] if size.span else 0):
        return end
    if body.checked or end.lies_in(-math.inf, -1):
        return known_to_lie(body.call(loops.slice_end, end, size), size)
    return end if is_start else scalar(body.call(min, end, size))


def window(body: Body, array: Array, start: Scalar, length: Scalar) -> View:
    view = body.in_memory(array)
    return replace(view, offset=view.place((start,)), shape=(length,), energy=None)


def transposed(_: Body, array: Array) -> Array:
    if isinstance(array, View):
        return replace(array, shape=array.shape[::-1], strides=array.strides[::-1])
    return Computed(array.shape[::-1], lambda indices: array.at(indices[::-1]))


def reshaped(body: Body, array: Array, *sizes: Any) -> View:
    """A view of the same memory if that is contiguous, and otherwise of a copy."""
    wanted = arrays.fixed(sizes[0] if isinstance(sizes[0], tuple) else sizes)
    view, total = body.in_memory(array), math.prod(arrays.fixed(array.shape))
    shape = [total // -math.prod(wanted) if size < 0 else size for size in wanted]
    if math.prod(shape) != total:
        raise Untranslatable(f"{total} numbers cannot take the shape {wanted}")
    if view.strides != View.over("", view.type, view.shape, "").strides:
        view = body.copied(view)
    like = View.over("", view.type, shape, "")
    return replace(view, shape=like.shape, strides=like.strides)


def flat(body: Body, array: Array | Scalar) -> Array:
    if isinstance(array, Scalar):
        return arrays.broadcast(array, (scalar(1),))
    return array if len(array.shape) == 1 else reshaped(body, array, scalar(-1))


def rolled(body: Body, array: Array, shift: Scalar) -> Computed:
    view = body.in_memory(array)
    if len(view.shape) != 1 or shift.known is None:
        raise Untranslatable("np.roll needs a vector, and a fixed shift")
    (size,) = arrays.fixed(view.shape)

    def at(indices: Indices) -> Scalar:
        return view.at((binary("%", indices[0] + -shift.known % size, scalar(size)),))

    return Computed(view.shape, at)
