import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import polylevel as pl
from polylevel.tables.pairing import pair_rows

UNIT = {"x": stats.uniform()}
INPUTS = {"inlet speed": stats.uniform(1, 2), "k": stats.norm(10, 1)}


def drag(speed, k):
    return np.sin(speed) * k + speed**2


def frame(rng, rows=60):
    speed, k = rng.uniform(1, 3, rows), rng.normal(10, 1, rows)
    return pd.DataFrame({"inlet speed": speed, "k": k, "note": "ok", "drag": drag(speed, k)})


def saved(tmp_path, text):
    (tmp_path / "runs.csv").write_bytes(text.encode())
    return tmp_path / "runs.csv"


def with_header(text, header):
    return header + text[text.index("\n") :]


FORMS = {
    "semicolons and decimal commas": lambda f: f.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda f: f.to_csv(index=False, decimal=","),
    "tabs": lambda f: f.to_csv(index=False, sep="\t"),
    "spaces": lambda f: f.to_csv(index=False, sep=" ").replace(" ok", "   ok"),
    "byte-order mark and CRLF": lambda f: "\ufeff" + f.to_csv(index=False, lineterminator="\r\n"),
    "title rows": lambda f: "Wind tunnel, 2026\n\nRun,7,,\n" + f.to_csv(index=False),
    "empty rows and columns": lambda f: f.to_csv(index=False).replace("\n", ",,\n,,,\n\n"),
    "case and spaces": lambda f: with_header(f.to_csv(index=False), " Inlet_Speed , K ,Note, DRAG"),
    "a header as a comment": lambda f: "# " + f.to_csv(index=False),
    "a row of units": lambda f: f.to_csv(index=False).replace("\n", "\nm/s,-,-,N\n", 1),
    "an index": lambda f: f.to_csv(),
    "shuffled": lambda f: f.sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them_give_the_same_answer(form, rng, tmp_path):
    runs = frame(rng)
    expected, read = (pl.fit_table(source, INPUTS, "drag") for source in (runs, saved(tmp_path, FORMS[form](runs))))
    assert np.array_equal(read.surrogate.coefficients, expected.surrogate.coefficients) and read.error == expected.error


def test_thousands_and_decimals():
    def column(text, **options):
        return pl.read_table(text.encode(), **options).numbers("a").tolist()

    assert column("a;b\n1.234,5;2\n1.000;3\n") == column('a,b\n"1,234.5",2\n"1,000",3\n') == [1234.5, 1000]
    assert column("a;b\n1.000;2,5\n") == [1000]
    assert column("a b\n−1.5D+03 2\n") == [-1500]
    with pytest.raises(ValueError, match=r"Row 2, column 'a' is '1,234'.*decimal="):
        column("a;b\n1,234;2\n")
    assert column("a;b\n1,234;2\n", decimal=",") == [1.234]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,f\n0.1,1\n\n0.2,\n", "Row 4, column 'f' is empty"),
        ("x,f\n0.1,\n0.2,3\n", "Row 2, column 'f' is empty"),
        ("x,f\n0.1,1\n0.2\n", "Row 3, column 'f' is empty"),
        ("x,f\n0.1,1\n0.2,NaN\n", "Row 3, column 'f' is empty"),
        ("x,f\n0.1,1\n0.2,inf\n", "Row 3, column 'f' is 'inf'"),
        ("x,f\n0.1,1\n0.2,failed\n", "Row 3, column 'f' is 'failed'"),
        ("title\nX,f\n0.1,1\n1.7,2\n", r"Row 4, column 'X' is 1.7, outside .*\[0, 1\]"),
        ("x,f\n0,1,1,5\n", "Row 2 has 4 cells"),
        ("x,g\n0.1,1\n", "no column 'f'. The columns are 'x', 'g'"),
        ("x,f,f\n0.1,1,2\n", "2 columns are named"),
        ("0.1,1\n0.2,2\n", "no header"),
        ("x,f\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_a_faulty_table_is_reported_by_row_and_column(text, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        pl.fit_table(saved(tmp_path, text), UNIT, "f")


def test_other_faulty_sources(monkeypatch):
    with pytest.raises(ValueError, match="Row b, column 'f' is empty"):
        pl.fit_table(pd.DataFrame({"x": [0.1, 0.2], "f": [1, None]}, index=["a", "b"]), UNIT, "f")
    with pytest.raises(ValueError, match="neither text nor a workbook"):
        pl.read_table(bytes(range(256)))
    monkeypatch.setattr("polylevel.tables.reading.MAX_BYTES", 10)
    with pytest.raises(ValueError, match="past the limit"):
        pl.read_table(b"x,f\n" * 5)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("column", ["mesh_size", "level"])
def test_shuffled_rows_on_three_meshes(rng, shared, column):
    x = rng.random(40)
    rows = [
        (v, h, n)
        for n, (h, size) in enumerate([(1, 40), (0.5, 15), (0.25, 6)])
        for v in (x[:size] if shared else rng.random(size))
    ]
    runs = pd.DataFrame(rows, columns=["x", "mesh_size", "level"]).sample(frac=1, random_state=0)
    result = pl.fit_table(runs.assign(f=runs.x + (runs.mesh_size * runs.x) ** 2), UNIT, "f", **{column: column})
    assert result.surrogate.mean == pytest.approx(25 / 48) and result.error < 1e-10
    assert f"taking {column} = {0.25 if column == 'mesh_size' else 2} as the finest" in result.message


@pytest.mark.parametrize("shared", [True, False])
def test_coarse_rows_improve_a_fit_of_few_fine_ones(rng, shared):
    coarse = frame(rng, 400)
    fine = coarse[:15].round({"inlet speed": 4, "k": 3}) if shared else frame(rng, 15)
    runs = pd.concat([coarse.assign(h=2, drag=0.9 * coarse.drag + coarse.k / 5), fine.assign(h=1)])
    both, alone = pl.fit_table(runs, INPUTS, "drag", mesh_size="h"), pl.fit_table(fine, INPUTS, "drag")
    truth = pl.Reference(lambda y: drag(*y.T), both.surrogate.inputs, 0)
    assert truth.error(both.surrogate) < min(truth.error(alone.surrogate) / 10, 1e-4)


@given(st.integers(0, 1000), st.sampled_from(["{:.4g}", "{:.5f}", "{:.6e}"]))
def test_rows_pair_up_through_rounding_and_only_then(seed, form):
    rng = np.random.default_rng(seed)
    coarse = rng.random((50, 3)) * [1, 300, 0.1]
    fine = np.vstack([np.vectorize(lambda value: float(form.format(value)))(coarse[10:30]), coarse[:5] * 1.0005])
    rows, partners, points = pair_rows(fine, coarse)
    assert (rows.tolist(), partners.tolist()) == ([*range(20)], [*range(10, 30)])
    assert np.array_equal(points, coarse[10:30])


def test_the_estimate_is_near_the_true_error_with_noise_and_repeats():
    ratios = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        y = rng.uniform(-1, 1, (150, 3))
        runs = pd.DataFrame(y, columns=["y1", "y2", "y3"]).assign(
            f=np.exp(y.prod(axis=1) + y[:, 0]) + 0.05 * rng.normal(size=150)
        )
        result = pl.fit_table(pd.concat([runs, runs]), pl.Inputs.uniform(3), "f")
        truth = pl.Reference(lambda y: np.exp(y.prod(axis=1) + y[:, 0]), result.surrogate.inputs, 0)
        ratios.append(result.error / np.hypot(truth.error(result.surrogate), 0.05))
    assert 0.85 < np.median(ratios) < 1.5 and min(ratios) > 0.5


@pytest.mark.parametrize("rows", [6, 20, 500])
def test_rows_that_do_not_cover_an_input_give_no_error(rng, rows):
    x = rng.uniform(0, 0.5, rows)
    result = pl.fit_table(pd.DataFrame({"x": x, "f": np.abs(x - 0.6)}), UNIT, "f")
    assert np.isnan(result.error) and not result.converged and "'x' above" in result.message
    assert "Error estimate:       none" in str(result)


def test_nor_do_rows_on_a_line_or_a_coarse_grid(rng):
    inputs, a = {"a": stats.uniform(), "b": stats.uniform()}, rng.random(60)
    assert "move together" in pl.fit_table(pd.DataFrame({"a": a, "b": 1 - a, "f": a}), inputs, "f").message
    b = np.tile([0, 0.5, 1], 20)
    assert "'b' takes only 3 values" in pl.fit_table(pd.DataFrame({"a": a, "b": b, "f": a + b**4}), inputs, "f").message


@pytest.mark.parametrize("law", [stats.norm(), stats.gumbel_r()], ids=["normal", "Gumbel"])
@pytest.mark.parametrize("rows", [60, 8000])
def test_a_fit_is_tame_past_the_last_rows_and_its_error_counts_what_lies_there(law, rows):
    def f(a, b):
        return np.tanh(a / 2 + b)

    inputs = {"a": law, "b": stats.uniform()}
    a, b = np.meshgrid(np.linspace(*law.ppf([1e-8, 1 - 1e-8]), 800), (np.arange(20) + 0.5) / 20)
    ratios = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        table = {name: own.rvs(rows, random_state=rng) for name, own in inputs.items()}
        result = pl.fit_table(table | {"f": f(**table)}, inputs, "f")
        misses = result.surrogate(np.column_stack([a.ravel(), b.ravel()])) - f(a, b).ravel()
        error = np.sqrt(np.average(misses**2, weights=law.pdf(a).ravel()))
        assert error < (0.04 if rows < 100 else 0.003)
        ratios.append(result.error / error)
    assert min(ratios) > 1 / 3 and 0.7 < np.median(ratios) < 10


def test_few_rows_do_not_vouch_for_a_heavy_tail():
    inputs = {"a": stats.t(5), "b": stats.uniform()}
    y, weights = pl.sample(pl.Space(inputs, pl.total_degree(2, 6)), 8000, rng=1)
    for seed in range(6):
        a, b = (law.rvs(30, random_state=100 * j + seed) for j, law in enumerate(inputs.values()))
        result = pl.fit_table({"a": a, "b": b, "f": b / (4 + a**2) + b}, inputs, "f")
        misses = result.surrogate(y) - y[:, 1] / (4 + y[:, 0] ** 2) - y[:, 1]
        assert result.error > np.sqrt(np.mean(weights * misses**2)) / 2


def test_five_points_of_a_parabola():
    x = np.arange(-2.0, 3)
    s = pl.fit_table(pd.DataFrame({"x": x, "f": x**2}), {"x": stats.norm()}, "f").surrogate
    assert (s.mean, s.variance) == pytest.approx((1, 2), abs=1e-5)


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 2000])
def test_any_number_of_rows_and_several_outputs(rng, rows):
    x = (np.arange(rows) + 0.5) / rows
    result = pl.fit_table(pd.DataFrame({"x": x, "f": 2 * x, "g": 7.0}), UNIT, ["f", "g"])
    assert result.surrogate.mean == pytest.approx([1, 7]) and np.isnan(result.error).all() == (rows < 4)


def test_sweeps_of_one_input_at_a_time_give_no_error_but_a_full_grid_does():
    line, inputs = np.linspace(0, 1, 11), pl.Inputs.uniform(3, 0, 1)
    sweeps = np.vstack([np.where(np.arange(3) == j, line[:, None], 0.5) for j in range(3)])
    grid = np.array(np.meshgrid(*[np.linspace(0, 1, 5)] * 3)).reshape(3, -1).T
    swept, full = (
        pl.fit_table(pd.DataFrame(y, columns=inputs.names).assign(f=np.exp(y.mean(axis=1))), inputs, "f")
        for y in (sweeps, grid)
    )
    assert "combinations of 'y1' and 'y2'" in swept.message
    assert pl.Reference(lambda y: np.exp(y.mean(axis=1)), inputs, 0).error(full.surrogate) < 2 * full.error < 1e-3


def test_badly_conditioned_rows_do_not_lose_their_terms():
    law = stats.lognorm(0.5)
    y = law.ppf(stats.qmc.LatinHypercube(2, rng=np.random.default_rng(12)).random(100))
    result = pl.fit_table(pd.DataFrame({"a": y[:, 0], "b": y[:, 1], "f": y[:, 0] / y[:, 1]}), {"a": law, "b": law}, "f")
    assert result.surrogate.variance == pytest.approx(np.e - np.exp(0.5), rel=0.01)


def on_meshes(rng, labels):
    """Each mesh adds its own constant to x, and the finest adds nothing."""
    x = [rng.random(size) for size in (40, 15, 6)]
    return pd.concat(pd.DataFrame({"x": x[k], "mesh": labels[k], "f": x[k] + 2 - k}) for k in range(3))


@pytest.mark.parametrize(
    ("labels", "options", "finest"),
    [
        (["Coarse", "medium", "fine"], {"level": "mesh"}, "fine"),
        (["RANS", "DES", "LES"], {"level": "mesh", "order": ["rans", "des", "les", "dns"]}, "LES"),
        ([1000, 8000, 64000], {"level": "mesh"}, "64000"),
        ([1000, 8000, 64000], {"mesh_size": "mesh", "order": [1000, 8000, 64000]}, "64000"),
        ([3, 1, 2], {"level": "mesh", "order": [3, 1, 2]}, "2"),
        ([8, 4, 2], {"mesh_size": "mesh"}, "2"),
    ],
)
def test_the_order_of_the_levels_is_found_or_given(rng, labels, options, finest):
    result = pl.fit_table(on_meshes(rng, labels).to_csv().encode(), UNIT, "f", **options)
    assert result.surrogate.mean == pytest.approx(0.5) and f"mesh = {finest} as the finest" in result.message


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        ([1000, 8000, 64000], {"mesh_size": "mesh"}, "looks like counts.*level='mesh'"),
        ([0.4, 0.2, 0.1], {"level": "mesh"}, "looks like mesh sizes.*mesh_size='mesh'"),
        (["RANS", "DES", "LES"], {"level": "mesh"}, "'RANS', whose place.*order="),
        ([3, 1, 2], {"level": "mesh", "order": [3, 1]}, "'2', whose place"),
        ([3, 1, 2], {"order": [3, 1, 2]}, "Name that column"),
    ],
)
def test_levels_in_an_unknown_or_doubtful_order_are_refused(rng, labels, options, cause):
    with pytest.raises(ValueError, match=cause):
        pl.fit_table(on_meshes(rng, labels), UNIT, "f", **options)


@pytest.mark.parametrize(("correlation", "is_named"), [(0.5, True), (-0.2, True), (0, False)])
def test_correlated_rows_are_named_with_the_law_of_the_statistics(rng, correlation, is_named):
    a, b = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 2000).T
    runs = {"a": a, "c": rng.normal(size=2000), "b": b, "f": a + b}
    result = pl.fit_table(runs, dict.fromkeys("acb", stats.norm()), "f")
    assert ("'a' and 'b'" in result.message and "for the declared law" in result.message) == is_named
    assert result.surrogate.variance == pytest.approx(2)


@pytest.mark.parametrize("half_width", [3, 0.8])
def test_rows_from_another_law_name_their_input(rng, half_width):
    x, w = rng.uniform(-half_width, half_width, 300), rng.random(300)
    with pytest.raises(ValueError, match=r"rows have 'x' from -.* 99% of its distribution lies from -0.258 to 0.258"):
        pl.fit_table({"w": w, "x": x, "f": np.sin(3 * x) + w}, {"w": stats.uniform(), "x": stats.norm(0, 0.1)}, "f")
