import doctest
import inspect
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import polylevel as pl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATOR = SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "make_reference.py")))
NAMES = dict(GENERATOR.public_names())
PUBLIC = NAMES | {
    f"{name}.{key}": member for name, value in NAMES.items() for key, member in GENERATOR.members(value).items()
}


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page)], ids=lambda page: page.name)
def test_the_code_runs_and_checks_its_answer(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(samples(page))
    assert "assert " in code
    exec(compile(code, page.name, "exec"), {})


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in pl.__all__ if f"`{name}`" not in reference] == []


def test_the_reference_is_what_the_docstrings_give():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    is_current = reference == GENERATOR.render()
    assert is_current, "Run python docs/make_reference.py."
    assert not re.search(r" at 0x|<factory>", reference)


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if ">>>" in GENERATOR.docstring(value)])
def test_the_examples_in_a_docstring_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(
        GENERATOR.docstring(PUBLIC[name]), {"np": np, "pl": pl}, name, None, None
    )
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    assert outcome.attempted and not outcome.failed, "".join(report)


def test_every_public_name_has_a_docstring():
    bare = [name for name, value in PUBLIC.items() if not GENERATOR.docstring(value)]
    assert not bare, ", ".join(bare)


def arguments(name):
    """Those that polylevel chose: an override such as `Executor.submit` has the arguments of its interface."""
    owner, _, key = name.rpartition(".")
    foreign = [base for base in getattr(NAMES.get(owner), "__mro__", ()) if not base.__module__.startswith("polylevel")]
    return [] if any(key in vars(base) for base in foreign) else GENERATOR.parameters(PUBLIC[name]) or []


def test_every_argument_is_described():
    missing = []
    for name, value in PUBLIC.items():
        sections = GENERATOR.sections(GENERATOR.docstring(value))
        # The arguments of a data class are its attributes.
        titles = ["Parameters", "Attributes"] if inspect.isclass(value) else ["Parameters"]
        heads = [names for title in titles for names, _, _ in GENERATOR.entries(sections.get(title, ""))]
        described = re.findall(r"\w+", " ".join(heads))
        if lacking := [one.name for one in arguments(name) if one.name not in described]:
            missing.append(f"{name}({', '.join(lacking)})")
    assert not missing, "\n".join(missing)


def test_no_argument_is_hidden_in_kwargs():
    hiding = [name for name in PUBLIC if any(one.kind is one.VAR_KEYWORD for one in arguments(name))]
    assert not hiding, ", ".join(hiding)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).is_file(), (page.name, target)
            if anchor:
                text = (page.parent / target).read_text(encoding="utf-8").lower()
                assert f"# {anchor.replace('-', ' ')}\n" in text, (page.name, anchor)
