"""Against a real UM-Bridge server on localhost."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import polylevel as pl
import simulators
from browser import serving
from simulators import INPUTS, solver

pytestmark = pytest.mark.xdist_group("remote")
SERVER = """
import functools, sys, numpy, umbridge
from aiohttp import web
from simulators import solver

class Forward(umbridge.Model):
    def get_input_sizes(self, config): return [1, 1]
    def get_output_sizes(self, config): return [1]
    def supports_evaluate(self): return True
    def __call__(self, parameters, config):
        if config.get("fault") == "exception":
            raise RuntimeError("diverged")
        value = solver(numpy.ravel(parameters), config.get("level", 0))
        return [[float("nan") if config.get("fault") else float(value)]]

web.run_app = functools.partial(web.run_app, host="localhost")
umbridge.serve_models([Forward("forward")], int(sys.argv[-1]))
"""
LEVELS = [{"level": level} for level in np.arange(5)]
COSTS = [1, 4, 16, 64, 256]


def server():
    return serving([sys.executable, "-c", SERVER], cwd=Path(simulators.__file__).parent)


@pytest.fixture(scope="module")
def url():
    with server() as (address, _):
        yield address


def test_the_server_gives_the_same_surrogate_as_a_direct_call(url):
    remote = pl.umbridge_model(url, "forward", INPUTS, LEVELS, COSTS, hierarchy=True)
    direct = pl.Model.hierarchy(solver, INPUTS, COSTS, vectorized=False)
    with ThreadPoolExecutor(2) as pool:
        ours, theirs = pl.approximate(remote, 1e-2, executor=pool, rng=0), pl.approximate(direct, 1e-2, rng=0)
    assert ours.converged and np.array_equal(ours.surrogate.coefficients, theirs.surrogate.coefficients)


@pytest.mark.parametrize(
    ("configs", "cause"),
    [
        ([{"fault": "exception"}], "at k=.*raised an error or returned NaN"),
        ([{"fault": "nan"}], "not finite|returned NaN"),
        ([{"Level": 0}, {"Level": 1}], "identical values.*spelling"),
    ],
)
def test_a_faulty_run_is_explained(url, configs, cause):
    with pytest.raises(pl.ModelError, match=cause):
        pl.approximate(pl.umbridge_model(url, "forward", INPUTS, configs), 0.1, rng=0)


def test_a_faulty_set_up_is_explained(url):
    with pytest.raises(pl.ModelError, match=r"Supported models are: \['forward'\]"):
        pl.umbridge_model(url, "backward", INPUTS)
    with pytest.raises(ValueError, match="takes 2 inputs, but 1"):
        pl.umbridge_model(url, "forward", [INPUTS["k"]])
    with pytest.raises(ValueError, match="same config"):
        pl.umbridge_model(url, "forward", INPUTS, [{}, {}])


def test_a_stopped_server_is_explained():
    with server() as (address, _):
        model = pl.umbridge_model(address, "forward", INPUTS)
    with pytest.raises(pl.ModelError, match=r"cannot be reached.*running"):
        pl.expectation(model, 0.1)
