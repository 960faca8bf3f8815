"""Install from a built wheel and from a git URL, outside the checkout, and see each serve the dashboard.

python benchmarks/installed.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from browser import ROOT, Visitor, chromium, serving


def main() -> None:
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder = Path(name)
        subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", name, ROOT], check=True)
        for kind, source in {"wheel": next(folder.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}.items():
            subprocess.run([sys.executable, "-m", "venv", folder / kind], check=True)
            subprocess.run([folder / kind / "bin" / "pip", "install", "-q", source], check=True)
            with serving([str(folder / kind / "bin" / "polylevel"), "serve", "--no-browser"], cwd=folder) as (url, _):
                visitor = Visitor(browser, url)
                visitor.wait_for_points()
                print(f"{kind}: {visitor.wait_until_finished()} Errors: {visitor.errors + visitor.outside}")


if __name__ == "__main__":
    main()
