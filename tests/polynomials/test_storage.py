from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import polylevel as pl


@pytest.fixture
def surrogate(rng):
    inputs = {"k": stats.uniform(1, 2), "q <µ>": stats.norm(10, 1), "r": stats.lognorm(0.7), "t": stats.t(4)}
    space = pl.Space(inputs, pl.total_degree(4, 3))
    return pl.Expansion(space, rng.normal(size=(len(space), 2)), np.array([0.1, 0.2]), held=(1,))


def rewritten(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive) | changes
    np.savez(path, **arrays)
    return path


def test_a_saved_surrogate_is_the_same_surrogate(surrogate, tmp_path):
    surrogate.save(tmp_path / "no suffix")
    loaded, y = pl.load(tmp_path / "no suffix"), [[1.5, 9, 2, -3], [2.5, 30, 0.1, 8]]
    assert loaded.inputs.names == surrogate.inputs.names
    for ask in (
        lambda s: s(y),
        lambda s: s.gradient(y),
        lambda s: s.mean_interval,
        lambda s: s.quantile_interval(0.9, samples=256),
    ):
        np.testing.assert_array_equal(ask(loaded), ask(surrogate))


def test_a_file_of_format_version_1_opens():
    """The file holds k² + q + log r, with k ~ U(1, 3), q ~ N(10, 1) and log r ~ N(0, 0.5²)."""
    s = pl.load(Path(__file__).with_name("surrogate_version_1.npz"))
    assert s([2.0, 9.0, np.e]) == pytest.approx(14)
    assert s.mean == pytest.approx(13 / 3 + 10)
    assert s.error < 1e-3


def test_a_file_of_format_version_2_opens():
    """It holds a + b + n + g and the field a·x, with a ~ U(0, 1), b ~ U(1, 2) at correlation 0.5, and n from 1 to 3."""
    s = pl.load(Path(__file__).with_name("surrogate_version_2.npz"))
    assert s({"a": 0.4, "b": 1.5, "n": 2}) == pytest.approx([3.9 + 9.81, 0, 0.2, 0.4])
    assert s["sum"].variance == pytest.approx(3 / 12 + 2 / 3)
    assert s["u"].field.coordinates.tolist() == [0, 0.5, 1]


def test_a_failed_save_leaves_the_old_file(surrogate, tmp_path, monkeypatch):
    path = tmp_path / "s.npz"
    surrogate.save(path)

    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="No space"):
        (2 * surrogate).save(path)
    np.testing.assert_array_equal(pl.load(path).mean, surrogate.mean)
    assert list(tmp_path.iterdir()) == [path]


def test_other_files_are_refused_with_the_cause(surrogate, tmp_path):
    path = tmp_path / "s.npz"
    surrogate.save(path)
    whole = path.read_bytes()
    for contents in (b"", b"k,q\n1,2\n", whole[: len(whole) // 2]):
        path.write_bytes(contents)
        with pytest.raises(ValueError, match="not a whole polylevel surrogate"):
            pl.load(path)
    for changes, cause in [
        ({"version": 99}, "version 99.*Upgrade"),
        ({"names": np.array([{}], dtype=object)}, "allow_pickle"),
        ({"coefficients": np.zeros(3)}, "differ in length"),
    ]:
        path.write_bytes(whole)
        with pytest.raises(ValueError, match=cause):
            pl.load(rewritten(path, **changes))
