"""Against a real UM-Bridge server on localhost, and a mock of one that misbehaves."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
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


@pytest.fixture
def mock():
    """It answers a run with the status and the body in its config, or not at all."""
    released = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200, '{"protocolVersion": 1.0, "models": ["forward"]}')

        def do_POST(self):
            config = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["config"]
            if self.path == "/InputSizes":
                self.answer(200, '{"inputSizes": [2]}')
            elif config:
                self.answer(**config)
            else:
                released.wait(100)

        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        released.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (
            {"status": 503, "body": "<h1>No backend</h1>"},
            "proxy before it, answered 503 Service Unavailable.*No backend",
        ),
        ({"status": 200, "body": '{"output": [[null]]}'}, r"answered \[\[null\]\]"),
        ({"status": 400, "body": '{"error": {"message": "Bad mesh"}}'}, "Bad mesh"),
        ({}, "within 0.5 s"),
    ],
)
def test_a_reply_that_is_no_result_is_shown_with_the_point(mock, config, cause):
    model = pl.umbridge_model(mock, "forward", INPUTS, [config], timeout=60 if config else 0.5)
    with pytest.raises(pl.ModelError, match=cause) as caught:
        pl.evaluate(model, [[0.25, 0.5]])
    assert "k=0.25, q=0.5" in str(caught.value)


def test_max_time_ends_a_call_to_a_server_that_hangs(mock):
    assert "time budget" in pl.approximate(pl.umbridge_model(mock, "forward", INPUTS), 0.1, max_time=0.3).message
