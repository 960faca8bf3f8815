"""Models behind a UM-Bridge server, by version 1.0 of its HTTP protocol.

The project's own client has no time-out, and does not show a reply that is not the server's.
"""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from polylevel._types import Array
from polylevel.models.model import Cost, Model
from polylevel.models.simulator import ModelError
from polylevel.polynomials.inputs import InputsLike, as_inputs
from polylevel.polynomials.outputs import OutputsLike

#: For a connection, and for any answer but a run's.
_SET_UP_SECONDS = 30


@dataclass(frozen=True)
class _Server:
    url: str
    #: The server's code cannot be seen, so its fingerprint holds for one `umbridge_model` only.
    visit: str = field(default_factory=lambda: secrets.token_hex(8))

    def ask(self, question: str, key: str, body: dict[str, Any] | None, seconds: float | None) -> Any:
        import requests

        subject = f"The UM-Bridge server at {self.url}"
        try:
            with requests.Session() as session:
                # A proxy cannot reach this machine's own ports.
                session.trust_env = urlsplit(self.url).hostname not in ("localhost", "127.0.0.1", "::1")
                limits = _SET_UP_SECONDS, seconds
                reply = session.request("POST" if body else "GET", f"{self.url}/{question}", json=body, timeout=limits)
        except requests.ReadTimeout as error:
            raise ModelError(f"{subject} did not answer within {seconds:g} s. See its log.") from error
        except requests.RequestException as error:
            raise ModelError(
                f"{subject} cannot be reached ({type(error).__name__}). Check that it is running, and that the address "
                "begins with http:// and has its port."
            ) from error
        try:
            answer = reply.json()
            return answer[key]
        except (ValueError, KeyError, TypeError):
            said = f"{reply.status_code} {reply.reason}: {' '.join(reply.text.split())[:300]!r}"
        if reply.status_code in (200, 400, 500) and question == "Evaluate":
            raise ModelError(f"{subject} answered {said}. Its model raised an error or returned NaN: see its log.")
        raise ModelError(f"{subject}, or a proxy before it, answered {said}. Check the address, and that it is up.")


@dataclass(frozen=True)
class _Level:
    server: _Server
    name: str
    config: dict[str, Any]
    #: The lengths of the server's input vectors, which may depend on the config.
    sizes: tuple[int, ...]
    timeout: float | None

    def __call__(self, y: Array) -> Array:
        vectors = [part.tolist() for part in np.split(y, np.cumsum(self.sizes)[:-1])]
        body = {"name": self.name, "input": vectors, "config": self.config}
        output = self.server.ask("Evaluate", "output", body, self.timeout)
        try:
            values = np.array([float(value) for vector in output for value in vector])
        except (TypeError, ValueError):
            raise ModelError(
                f"The UM-Bridge server at {self.server.url} answered {json.dumps(output):.200}, not lists of numbers. "
                "Servers write null for NaN: see its log."
            ) from None
        return values[0] if len(values) == 1 else values


def umbridge_model(
    url: str,
    name: str,
    inputs: InputsLike,
    configs: Sequence[Mapping[str, Any]] | None = None,
    cost: Cost = None,
    *,
    hierarchy: bool = False,
    timeout: float | None = None,
    outputs: OutputsLike = None,
) -> Model:
    """A model on a UM-Bridge server.

    Each request holds one point, so pass an executor to keep a server with several workers busy.

    Parameters
    ----------
    url, name : str
        The server's address, and the model's name there.
    inputs : dict or list of distributions
        They fill the server's input vectors in order. Its output vectors are joined.
    configs : list of dict, optional
        One for each level, from coarse to fine.
    cost : float, list or callable, optional
        As in `Model`.
    hierarchy : bool
        Whether the target is the limit of the levels, and not the last of them.
    outputs : str, Field, or a list of them, optional
        As in `Model`.
    timeout : float, optional
        The seconds after which a run has failed.

    Returns
    -------
    Model
    """
    if isinstance(configs, Mapping):
        raise TypeError("configs is a list with one dict for each level, such as [{'level': 0}, {'level': 1}].")
    plain = json.loads(json.dumps([dict(config) for config in configs or [{}]], default=lambda value: value.tolist()))
    if any(config in plain[:level] for level, config in enumerate(plain)):
        raise ValueError(f"Two levels have the same config in {plain}. Give each level its own.")
    server = _Server(url.rstrip("/"))
    named = as_inputs(inputs)
    offered = server.ask("Info", "models", None, _SET_UP_SECONDS)
    if name not in offered:
        raise ModelError(f"The UM-Bridge server at {url} has no model {name!r}. Supported models are: {offered}.")
    levels = []
    for config in plain:
        sizes = server.ask("InputSizes", "inputSizes", {"name": name, "config": config}, _SET_UP_SECONDS)
        if sum(sizes) != len(named):
            raise ValueError(
                f"With the config {config}, {name!r} takes {sum(sizes)} inputs, but {len(named)} were given. Give one "
                "distribution for each."
            )
        levels.append(_Level(server, name, config, tuple(sizes), timeout))
    labels = [json.dumps(config) for config in plain]
    model = Model(levels, named, cost, outputs=outputs, vectorized=False, labels=labels.__getitem__, timeout=timeout)
    model.simulator = replace(model.simulator, is_remote=True)
    model.is_hierarchy = hierarchy and len(levels) > 1
    model.same_levels_hint = "A UM-Bridge server ignores config keys that it does not know, so check their spelling."
    return model
