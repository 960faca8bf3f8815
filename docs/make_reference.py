"""Write reference.md from the signatures and docstrings of the public names: python docs/make_reference.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import polylevel
from polylevel_dashboard import glossary

#: The sections, in order. A subpackage that is not here follows them, under its own name.
TITLES = {
    "studies": "Studies",
    "multilevel": "Multilevel approximation",
    "cubature": "Cubature",
    "tables": "Tables of runs",
    "engine": "The engine",
    "models": "Models",
    "polynomials": "Polynomials",
    "sampling": "Sampling",
    "least_squares": "Least squares",
    "plot": "Figures",
    "problems": "Built-in problems",
    "fem": "Finite elements",
}
LIST_SECTIONS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")
INTRODUCTION = """\
# Reference

Every public name, after `import polylevel as pl`. The submodules `plot`, `problems` and `fem` come with that import.
Shapes are written with M points, N inputs, K terms and Q outputs. With several outputs, every error and statistic
has a trailing axis. The [limits on size](limits.md) have a page of their own.

`python docs/make_reference.py` writes this page from the docstrings, so make any change there."""


def public_names(module: ModuleType = polylevel, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each name in `__all__` with its object, and those of the modules among them."""
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_names(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def members(value: Any) -> dict[str, Any]:
    """A class's public methods and properties, less those that a public base class shows."""
    if not inspect.isclass(value):
        return {}
    found = {}
    for owner in reversed(_owners(value)):
        for name, member in vars(owner).items():
            if isinstance(member, classmethod | staticmethod):
                member = member.__func__
            is_public = name == "__call__" or not name.startswith("_")
            if is_public and (inspect.isfunction(member) or isinstance(member, property | cached_property)):
                found[name] = member
    return found


def docstring(value: Any) -> str:
    """Its own docstring: not one that is inherited, or that Python makes up for a data class or an enum."""
    text = inspect.cleandoc(value.__doc__ or "")
    is_made_up = inspect.isclass(value) and (text.startswith(f"{value.__name__}(") or text == "An enumeration.")
    return "" if is_made_up else text


def parameters(value: Any) -> list[inspect.Parameter] | None:
    """The public arguments of a call; None for a property, an enum, or a class whose constructor is not its own."""
    if not callable(value):
        return None
    if inspect.isclass(value):
        has_constructor = any("__init__" in vars(owner) or "__new__" in vars(owner) for owner in _owners(value))
        if issubclass(value, Enum) or not has_constructor:
            return None
    given = inspect.signature(value).parameters.values()
    return [one for one in given if one.name not in ("self", "cls") and not one.name.startswith("_")]


def sections(text: str) -> dict[str, str]:
    """A NumPy-style docstring by heading. What comes before the first heading is under ""."""
    parts = ["", *re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)]
    return {title: body.strip("\n") for title, body in zip(parts[::2], parts[1::2], strict=True)}


def entries(body: str) -> Iterator[tuple[str, str, str]]:
    """The names, the type and the description of each entry in a section such as Parameters."""
    for entry in re.split(r"\n(?=\S)", body):
        head, _, description = entry.partition("\n")
        names, _, kind = head.partition(" : ")
        yield names.strip(), kind.strip(), " ".join(description.split())


def render() -> str:
    """The whole page."""
    groups: dict[str, dict[str, Any]] = {part: {} for part in TITLES}
    for name, value in sorted(public_names(), key=lambda pair: (pair[0].lower(), pair[0])):
        groups.setdefault(value.__module__.split(".")[1], {})[name] = value
    contents = ["| Section | Names |", "|---|---|"]
    blocks = []
    for part, group in groups.items():
        if not group:
            continue
        title = TITLES.get(part, part.replace("_", " ").strip().capitalize())
        contents.append(f"| [{title}](#{title.lower().replace(' ', '-')}) | {_code_list(list(group))} |")
        blocks.append(f"## {title}")
        for name, value in group.items():
            blocks.extend(_describe(name, value, "###"))
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *blocks]) + "\n"


def _describe(name: str, value: Any, heading: str) -> Iterator[str]:
    yield f"{heading} `{name}`"
    if (arguments := parameters(value)) is not None:
        yield f"```text\n{_signature(name, arguments)}\n```"
    if bases := _public_bases(value):
        yield f"A subclass of {_code_list(list(bases))}."
    for title, body in sections(docstring(value)).items():
        if title in LIST_SECTIONS:
            yield f"**{title}**\n\n" + "\n".join(_item(title, *entry) for entry in entries(body))
        elif body:
            yield (f"**{title}**\n\n" if title else "") + _prose(body)
    if inspect.isclass(value) and issubclass(value, Enum):
        yield f"**Members**: {_code_list(list(value.__members__))}"
    found = members(value)
    if properties := [_property(key, member) for key, member in found.items() if not callable(member)]:
        yield "**Properties**\n\n" + "\n".join(properties)
    for key, member in found.items():
        if callable(member):
            yield from _describe(f"{name}.{key}", member, "####")


class _Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def _signature(name: str, arguments: list[inspect.Parameter]) -> str:
    bare = [one.replace(annotation=one.empty, default=_default(one.default)) for one in arguments]
    line = f"{name}{inspect.Signature(bare)}"
    return textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False)


def _default(value: Any) -> Any:
    """Only plain values are printed, since the repr of others can hold an address or change with Python."""
    if value is inspect.Parameter.empty:
        return value
    if isinstance(value, Enum):
        return _Verbatim(f"{type(value).__name__}.{value.name}")
    if type(value) is tuple:
        return tuple(map(_default, value))
    if type(value) is str:
        return _Verbatim(f'"{value}"')
    return value if value is None or type(value) in (bool, int, float) else _Verbatim("...")


def _item(section: str, names: str, kind: str, description: str) -> str:
    # An entry such as a return value may give a type and no name.
    is_named = kind or section in ("Parameters", "Attributes")
    head = _code_list(names.split(", ")) if is_named else _escape(names)
    if kind:
        head += f" ({_escape(kind)})"
    return f"- {head}: {_escape(description)}" if description else f"- {head}"


def _property(name: str, member: Any) -> str:
    return _item("Attributes", name, "", " ".join(sections(docstring(member))[""].split()))


def _prose(text: str) -> str:
    paragraphs = re.split(r"\n{2,}", text)
    return "\n\n".join(f"```pycon\n{one}\n```" if one.startswith(">>>") else _escape(one) for one in paragraphs)


def _escape(text: str) -> str:
    """Keep Markdown from reading formulas as emphasis or tags, outside code spans."""
    return re.sub(r"(`[^`]*`)|(\*|<(?=\S)|(?<!\w)_)", lambda match: match[1] or "\\" + match[2], text)


def _code_list(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _owners(cls: type) -> list[type]:
    """The class, and those of its bases in polylevel that are not described under another name."""
    shown = {ancestor for base in _public_bases(cls).values() for ancestor in base.__mro__}
    return [owner for owner in cls.__mro__ if owner.__module__.startswith("polylevel.") and owner not in shown]


def _public_bases(value: Any) -> dict[str, type]:
    bases = getattr(value, "__mro__", ())[1:]
    return {name: other for name, other in public_names() if other in bases}


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(render(), encoding="utf-8", newline="\n")
    Path(__file__).with_name("glossary.md").write_text(glossary.as_markdown(), encoding="utf-8", newline="\n")
