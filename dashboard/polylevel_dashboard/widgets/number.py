"""A field for a number. The libraries' own have the faults that docs/development.md lists."""

from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

_CSS = """
fieldset { border: 1px solid #8888; border-radius: 4px; margin: -6px 0 0; padding: 0 8px; min-width: 0; }
fieldset:focus-within { border-color: currentColor; }
legend { font-size: 12px; line-height: 13px; padding: 0 5px; opacity: 0.7; white-space: nowrap; }
input { font: inherit; font-size: 16px; color: inherit; background: none; border: 0; outline: 0; }
input { box-sizing: border-box; width: 100%; height: 32px; padding: 0 0 5px 5px; }
input::-webkit-inner-spin-button { opacity: 0.6; }
"""


class NumberField(JSComponent):
    """With `bounds`, it takes whole numbers, and moves any other to the nearest that it allows."""

    value = param.Number(default=0)
    label = param.String(default="")
    bounds = param.List(default=[])
    step = param.Number(default=1)

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    _stylesheets = [_CSS]  # noqa: RUF012

    @classmethod
    def linked(cls, parameter: param.Integer, **options: Any) -> "NumberField":
        owner, name = parameter.owner, parameter.name
        field = cls(value=getattr(owner, name), bounds=list(parameter.bounds), **options)
        field.param.watch(lambda event: setattr(owner, name, int(event.new)), "value")
        owner.param.watch(lambda event: setattr(field, "value", event.new), name)
        return field
