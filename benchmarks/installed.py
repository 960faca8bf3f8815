"""Install with no extras, from a built wheel and from a git URL, and open every view of each outside the checkout.

python benchmarks/installed.py [PYTHON]

PYTHON defaults to the newest python3.N on PATH. The newest Python gets the newest libraries, whose needs may differ.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, expect

from browser import ROOT, Visitor, chromium, serving
from polylevel_dashboard.store import PICTURES, VIEWS
from random_changes import settled


def newest_python() -> str:
    found = (shutil.which(f"python3.{minor}") for minor in range(30, 10, -1))
    usable = (path for path in found if path and not subprocess.run([path, "-V"], capture_output=True).returncode)
    return next(usable, sys.executable)


def faults(browser: Browser, folder: Path, command: Path) -> list[str]:
    log = folder / "log"
    with log.open("w") as file, serving([str(command), "serve", "--no-browser"], log=file, cwd=folder) as (url, _):
        visitor = Visitor(browser, url)
        visitor.wait_for_points()
        for title in VIEWS.values():
            visitor.open_tab(title)
            if title == "Your data":
                visitor.press("Try an example")
                expect(visitor.page.locator(".data-report")).to_contain_text("Fitted", timeout=60_000)
                continue
            settled(visitor)
            for picture in PICTURES.values() if title == "Surrogate" else ():
                visitor.press(picture)
                settled(visitor)
        visitor.page.close()
    return visitor.errors + visitor.outside + [log.read_text()] * ("Traceback" in log.read_text())


def main() -> None:
    python = sys.argv[1] if len(sys.argv) > 1 else newest_python()
    subprocess.run([python, "-V"], check=True)
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder = Path(name)
        subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", name, ROOT], check=True)
        for kind, source in {"wheel": next(folder.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}.items():
            subprocess.run([python, "-m", "venv", folder / kind], check=True)
            subprocess.run([folder / kind / "bin" / "pip", "install", "-q", source], check=True)
            if found := faults(browser, folder, folder / kind / "bin" / "polylevel"):
                sys.exit("\n".join([f"{kind}:", *found]))
            print(f"{kind}: all {len(VIEWS)} views opened with no error.")


if __name__ == "__main__":
    main()
