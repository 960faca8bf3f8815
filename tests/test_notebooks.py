from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_checks_its_claims_and_displays_its_results(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert any("assert " in cell.source for cell in notebook.cells)
    NotebookClient(notebook, timeout=300, shutdown_kernel="immediate").execute(cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert "<iframe" in outputs[-1].data["text/html"]
    assert [output.text for output in outputs if output.get("name") == "stderr" and "Warning" in output.text] == []
