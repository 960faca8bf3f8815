"""Exported source and saved files give the surrogate's values, whatever its inputs, outputs and names."""

import ctypes
import os
import runpy
import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
from scipy import stats

import polylevel as pl

X = np.linspace(0, 1, 7)
HOSTILE = '"""\nraise SystemExit #*/ ${terms} \\ ??/ α\'"'
DATA = np.random.default_rng(0).gamma(2, 3, 50)


@cache
def surrogate(kind):
    if kind == "one number":
        return pl.approximate(pl.problems.ishigami(), rtol=1e-3, rng=0).surrogate
    laws = {
        HOSTILE: stats.lognorm(0.3),
        "n": stats.poisson(3),
        "g": 9.81,
        "load": DATA,
        "kde": stats.gaussian_kde(DATA),
        "t": stats.t(5),
        "u": stats.uniform(1e3, 1),
    }

    def f(y):
        a, n, g, load, kde, t, u = y.T
        return {
            HOSTILE + "!": g * a + np.tanh(t) * (u - 1e3),
            "field": np.sin(X * a[:, None]) * (n + load + kde)[:, None],
        }

    inputs = pl.correlated(laws, {(HOSTILE, "load"): 0.5})
    return pl.approximate(
        pl.Model(f, inputs, 1, outputs=[HOSTILE + "!", pl.Field("field", X)], cheap=True), rtol=3e-2, rng=0
    ).surrogate


def points(s):
    y = s.inputs.quantile(np.random.default_rng(0).random((200, len(s.inputs))))
    # Past a cut, where the value may be held.
    y[0] = [law.upper if law.is_bounded else 1.2 * law.upper for law in s.inputs.marginals]
    return y


def assert_close(values, expected):
    assert np.shape(values) == np.shape(expected)
    assert (np.abs(values - expected).T <= 1e-12 * np.abs(expected).T.max(axis=0)).all()


@pytest.mark.parametrize("kind", ["one number", "every kind"])
def test_python(kind, tmp_path):
    s = surrogate(kind)
    s.export(tmp_path / "wing.py")
    module = runpy.run_path(tmp_path / "wing.py")
    assert_close(module["surrogate"](points(s)), s(points(s)))
    assert np.shape(module["surrogate"](points(s)[1])) == np.shape(s(points(s)[1]))
    assert (module["INPUTS"], module["OUTPUTS"]) == (s.inputs.names, s.outputs)


@pytest.mark.parametrize("kind", ["one number", "every kind"])
def test_c(kind, tmp_path):
    if not shutil.which("cc"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("This needs a C compiler, as cc.")
    s = surrogate(kind)
    s.export(tmp_path / "wing.c", "wing")
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-O1", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "wing.c", "-o", "wing.so", "-lm"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(tmp_path / "wing.so")
    expected = s(y := points(s))
    values = np.empty((len(y), expected[0].size))
    for point, row in zip(y, values, strict=True):
        library.wing(point.ctypes, row.ctypes)
    assert_close(values.reshape(expected.shape), expected)
    assert ctypes.c_char_p.in_dll(library, "wing_inputs").value.decode() == s.inputs.names[0]


@pytest.mark.parametrize(("name", "function"), [("wing.f90", "wing"), ("wing.c", "f(){}"), ("wing.py", "class")])
def test_other_languages_and_doubtful_names_are_refused(name, function, tmp_path):
    with pytest.raises(ValueError, match=r"\.py or \.c|plain name"):
        surrogate("one number").export(tmp_path / name, function)
    assert not list(tmp_path.iterdir())


def test_a_saved_file_keeps_the_laws_the_names_and_the_fields(tmp_path):
    s = surrogate("every kind")
    s.save(tmp_path / "s.npz")
    loaded = pl.load(tmp_path / "s.npz")
    assert loaded.inputs.same_laws(s.inputs) and loaded.outputs == s.outputs
    assert np.array_equal(loaded(points(s)), s(points(s))) and np.array_equal(loaded.error, s.error)
    assert np.array_equal(loaded["field"].field.coordinates, X) and loaded.inputs.fixed == {"g": 9.81}
    assert loaded.sensitivity_table().equals(s.sensitivity_table())
    assert np.array_equal(loaded.output_samples(64), s.output_samples(64))
