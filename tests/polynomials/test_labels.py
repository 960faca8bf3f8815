"""With f = a + 10b, the value at a = 1, b = 2 is 21, however the point is labelled."""

from collections import namedtuple

import numpy as np
import pandas as pd
import polars
import pytest
from scipy import stats

import polylevel as pl

INPUTS = {"a": stats.uniform(0, 3), "b": stats.uniform(0, 3)}
SPACE = pl.Space(INPUTS, pl.total_degree(2, 1))
Y = np.random.default_rng(0).uniform(0, 3, (12, 2))


def f(y):
    return y[:, 0] + 10 * y[:, 1]


S = pl.fit(SPACE, Y, f(Y))
POINTS = {
    "series": pd.Series({"b": 2, "a": 1}),
    "series with more": pd.Series({"note": "x", "B ": 2, "A": 1}),
    "dict": {"b": 2, "a": 1},
    "named tuple": namedtuple("Point", "b a")(2, 1),
    "record": np.array([(2, 1)], dtype=[("b", float), ("a", float)])[0],
    "counted series": pd.Series([1, 2]),
}
TABLES = {
    "frame": pd.DataFrame({"b": [2], "a": [1]}),
    "other case": pd.DataFrame({"B": [2], "A": [1]}),
    "more columns": pd.DataFrame({"f": [0], "b": [2], "a": [1]}),
    "polars": polars.DataFrame({"b": [2], "a": [1]}),
    "dict of columns": {"b": [2], "a": 1},
    "list of series": [pd.Series({"b": 2, "a": 1})],
    "list of dicts": [{"b": 2, "a": 1}],
    "structured array": np.array([(2, 1)], dtype=[("b", float), ("a", float)]),
    "counted columns": pd.DataFrame([[1, 2]]),
    "counted columns, read from a file": pd.DataFrame([[1, 2]], columns=["0", "1"]),
}
READERS = {
    "surrogate": S,
    "gradient": S.gradient,
    "model": pl.Model(f, INPUTS),
    "evaluate": lambda y: pl.evaluate(pl.Model(f, INPUTS), y),
    "basis": SPACE.basis,
    "weights": lambda y: pl.weights(pl.Space(INPUTS, [[0, 0], [1, 0]]), y),
    "gram": lambda y: pl.gram_matrix(SPACE, y),
    "reference": pl.Reference(f, SPACE.inputs, 0),
    "kernel surrogate": pl.kernel_surrogate(f, INPUTS, 16, rng=0),
    "probability": SPACE.inputs.probability,
}


@pytest.mark.parametrize("point", POINTS.values(), ids=POINTS)
def test_one_point_is_read_by_its_labels(point):
    assert S(point) == pytest.approx(21)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_reader_of_points_goes_by_labels(table):
    assert S(table) == pytest.approx([21])
    for name, reader in READERS.items():
        assert np.array_equal(reader(table), reader([[1.0, 2.0]])), name


def test_rows_of_a_frame():
    frame = TABLES["frame"]
    assert frame.apply(S, axis=1).tolist() == [S(row) for row in frame.itertuples()] == [pytest.approx(21)]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["bb", "a"], "no column 'b'. The columns are 'bb', 'a'"),
        (["p", "q"], "no column 'a'.*plain array"),
        (["a", 0], "no column 'b'"),
        (["a", "a"], "2 columns are named 'a'"),
        (pd.MultiIndex.from_tuples([("b", "m"), ("a", "m")]), "no column 'a'"),
    ],
)
def test_labels_that_do_not_match_are_refused(labels, cause):
    for reader in READERS.values():
        with pytest.raises(ValueError, match=cause):
            reader(pd.DataFrame([[2, 1]], columns=labels))


def test_letter_case_counts_where_it_tells_inputs_apart():
    inputs = {"T": INPUTS["a"], "t": INPUTS["b"]}
    model = pl.Model(f, inputs)
    assert model(pd.DataFrame({"t": [2], "T": [1]})) == 21
    with pytest.raises(ValueError, match="no column 't'"):
        model(pd.DataFrame({"T": [1], "x": [2]}))
    with pytest.raises(ValueError, match="could be 'T' or 't'"):
        model(pd.DataFrame({"t_": [1], "x": [2]}))
    assert pl.fit_table({"t": Y[:, 1], "T": Y[:, 0], "f": f(Y)}, inputs, "f").surrogate([1, 2]) == pytest.approx(21)
    assert S.sobol_group("B") == S.sobol_group(1) == pytest.approx(100 / 101)


def test_a_pde_field_is_drawn_for_a_labelled_point():
    model = pl.problems.log_diffusion(N=2, d=1)
    labelled, plain = (model.fields(y, 1, 5) for y in (pd.Series({"y2": 0.5, "y1": -1}), [-1, 0.5]))
    assert np.array_equal(labelled.coefficient, plain.coefficient)


def test_values_whose_rows_are_in_another_order_are_refused():
    frame = pd.DataFrame({"b": Y[:, 1], "a": Y[:, 0], "f": f(Y)})
    assert pl.fit(SPACE, frame, frame.f)([1, 2]) == pytest.approx(21)
    with pytest.raises(ValueError, match=r"different orders.*values.loc\[y.index\]"):
        pl.fit(SPACE, frame, frame.f.sort_values())


@pytest.mark.parametrize("point", [[1 + 1j, 2], np.array([1, 2], dtype="m8[s]")])
def test_points_must_be_real(point):
    with pytest.raises(ValueError, match="real numbers"):
        S(point)


def test_names_on_the_other_axis_and_labels_on_some_rows():
    frame = pd.DataFrame({"b": [2.0, 0], "a": [1.0, 0]})
    assert S([[1, 2], frame.iloc[0]]) == pytest.approx([21, 21])
    for sideways in (frame.T, [frame.b, frame.a]):
        with pytest.raises(ValueError, match="label the rows"):
            S(sideways)
    with pytest.raises(ValueError, match="different orders"):
        S({"a": frame.a, "b": frame.b[::-1]})
