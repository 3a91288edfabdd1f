"""Arrays as other libraries hand them over."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from adaptlab import checks

FRAME = pd.DataFrame({"u": [1.5, 2.5, -1], "y": [4, 5, 6]})


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_nullable_columns(backend):
    frame = FRAME.convert_dtypes(dtype_backend=backend)
    assert checks.samples("x", frame, (2,)).tolist() == [[1.5, 4], [2.5, 5], [-1, 6]]
    assert checks.samples("x", frame["y"]).tolist() == [4, 5, 6]
    frame.loc[1, "y"] = pd.NA
    for values in (frame, frame["y"], frame["y"] > 0):
        with pytest.raises(ValueError, match="x is nan at sample 1"):
            checks.samples("x", values, (1, 2))


def test_arrow_columns():
    assert checks.samples("x", pa.chunked_array([[1, 2], [3]])).tolist() == [1, 2, 3]
    assert checks.samples("x", pa.array([1, 2], pa.decimal128(5, 2))).tolist() == [1, 2]


def test_a_single_column_is_one_dimensional_where_nothing_else_will_do():
    assert checks.samples("d", FRAME[["y"]]).shape == (3,)
    assert checks.samples("x", FRAME[["y"]], (1, 2)).shape == (3, 1)
    with pytest.raises(ValueError, match="1-dimensional"):
        checks.samples("d", FRAME)


def test_text_is_not_taken_for_numbers():
    with pytest.raises(TypeError, match="must hold numbers"):
        checks.samples("x", np.array([1, "2"], object))
