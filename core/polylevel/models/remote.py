"""Models behind a UM-Bridge server."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.models.model import Cost, Model
from polylevel.models.simulator import ModelError
from polylevel.polynomials.inputs import InputsLike, as_inputs


@dataclass(frozen=True)
class _Level:
    client: Any
    config: dict[str, Any]
    #: The lengths of the server's input vectors, which may depend on the config.
    sizes: tuple[int, ...]

    def __call__(self, y: Array) -> Array:
        with _explained(self.client.url):
            output = self.client([part.tolist() for part in np.split(y, np.cumsum(self.sizes)[:-1])], self.config)
        values = np.concatenate(output, dtype=float)
        return values[0] if len(values) == 1 else values


def umbridge_model(
    url: str,
    name: str,
    inputs: InputsLike,
    configs: Sequence[Mapping[str, Any]] | None = None,
    cost: Cost = None,
    *,
    hierarchy: bool = False,
) -> Model:
    """The model `name` on a UM-Bridge server, with one config for each level, from coarse to fine.

    The target is the last config or, with `hierarchy`, the limit. The inputs fill the server's input vectors in
    order, and its output vectors are joined. Each request holds one point, so pass a ThreadPoolExecutor to keep a
    server with several workers busy. It needs `pip install ".[umbridge]"`.
    """
    try:
        import umbridge
    except ImportError as error:
        raise ImportError("UM-Bridge models need the umbridge package: pip install umbridge.") from error
    if isinstance(configs, Mapping):
        raise TypeError("configs is a list with one dict for each level, such as [{'level': 0}, {'level': 1}].")
    # The client takes plain lists and numbers only.
    plain = json.loads(json.dumps([dict(config) for config in configs or [{}]], default=lambda value: value.tolist()))
    if any(config in plain[:level] for level, config in enumerate(plain)):
        raise ValueError(f"Two levels have the same config in {plain}. Give each level its own.")
    url, named = url.rstrip("/"), as_inputs(inputs)
    with _explained(url):
        client = umbridge.HTTPModel(url, name)
        levels = [_Level(client, config, tuple(client.get_input_sizes(config))) for config in plain]
    for level in levels:
        if sum(level.sizes) != len(named):
            raise ValueError(
                f"With the config {level.config}, {name!r} takes {sum(level.sizes)} inputs, but {len(named)} were "
                "given. Give one distribution for each."
            )
    model = Model(levels, named, cost, vectorized=False, labels=[json.dumps(config) for config in plain].__getitem__)
    model.is_hierarchy = hierarchy and len(levels) > 1
    model.same_levels_hint = "A UM-Bridge server ignores config keys that it does not know, so check their spelling."
    return model


@contextmanager
def _explained(url: str) -> Iterator[None]:
    import requests

    try:
        yield
    except requests.JSONDecodeError as error:
        raise ModelError(
            f"The UM-Bridge server at {url} sent no valid answer. Its model raised an error or returned NaN, or this "
            "is no UM-Bridge address: see the server's log."
        ) from error
    except requests.RequestException as error:
        raise ModelError(
            f"The UM-Bridge server at {url} cannot be reached ({type(error).__name__}). Check that it is running, and "
            "that the address begins with http:// and has its port."
        ) from error
    except Exception as error:
        # The client raises plain exceptions, with the server's own words.
        raise ModelError(f"The UM-Bridge server at {url} reports: {error}") from error
