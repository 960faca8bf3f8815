from functools import cache

import holoviews as hv
import numpy as np
import pytest
from scipy import stats

import polylevel as pl

X = np.linspace(0, 1, 11)
NAME = "</script><b>{k}"


@cache
def result():
    def f(y):
        return {"lift{": np.exp(y[:, 0]) * y[:, 1] + y[:, 3], "u": y[:, :1] * X}

    laws = {NAME: stats.uniform(), "n": stats.randint(1, 4), "g": 9.81, "b": stats.norm()}
    model = pl.Model(f, pl.correlated(laws, {(NAME, "b"): 0.9}), 1, outputs=["lift{", pl.Field("u", X)], cheap=True)
    return pl.approximate(model, rtol=1e-3, rng=0)


def parts(figure, kind):
    return figure.traverse(lambda element: element, [kind])


def test_each_figure_shows_the_results_own_numbers():
    found = result()
    s = found.surrogate["lift{"]
    bound, tolerance = parts(pl.plot.convergence(found), hv.Curve)
    assert (bound["x"][-1], bound["y"][-1], tolerance["y"][0]) == (found.work, found.error[0], found.tolerance[0])
    (dots,) = parts(pl.plot.validation(found), hv.Scatter)
    assert np.array_equal(dots["x"], found.runs["lift{"]) and np.array_equal(dots["y"], found.runs["predicted lift{"])
    first, shapley, total = (sorted(bar["x1"]) for bar in parts(pl.plot.sobol(found), hv.Rectangles))
    assert np.array([first, shapley, total]) == pytest.approx(np.sort([s.sobol_first, s.shapley, s.sobol_total])[:, 1:])
    _, steps = parts(pl.plot.distribution(found), hv.Curve)
    assert np.trapezoid(steps["y"] * steps["x"], steps["x"]) == pytest.approx(s.mean, rel=0.01)
    outer, _ = parts(pl.plot.band(found), hv.Area)
    assert np.array([outer["y"], outer["top"]]) == pytest.approx(np.outer([0.05, 0.95], X), abs=0.01)


def test_slices_keep_to_a_counts_values_and_to_where_a_correlated_input_is_likely():
    figure = pl.plot.slices(result())
    (counts,) = parts(figure, hv.Scatter)
    _, along_b = parts(figure, hv.Curve)
    assert counts["x"].tolist() == [1, 2, 3] and counts["y"] == pytest.approx(np.exp(0.5) * counts["x"], abs=0.01)
    assert 1 < along_b["x"].max() < 1.5


@pytest.mark.parametrize("output", [0, "u"])
def test_a_saved_figure_stands_alone_and_keeps_names_as_text(output, tmp_path):
    pl.plot.save(pl.plot.summary(result(), output), tmp_path / "figure.html")
    page = (tmp_path / "figure.html").read_text(encoding="utf-8")
    assert "Sobol indices of" in page and NAME not in page and '<script src="http' not in page


def test_what_cannot_be_drawn_says_why():
    unfitted = pl.approximate(pl.problems.ishigami(), 1e-3, max_work=1)
    for plot, source, cause in [
        (pl.plot.sobol, unfitted, "before any fit"),
        (pl.plot.convergence, unfitted, "no finite error bound"),
        (pl.plot.validation, result().surrogate, "needs the Result"),
        (pl.plot.band, result().surrogate[0], "one number"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            plot(source)
