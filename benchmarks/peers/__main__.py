"""polylevel beside its peers, in one run and with one thread count. It needs pip install -e ".[peers]".

python benchmarks/peers [--threads 1] [--write] [polynomials] [finite_elements] [surrogates] [means]

--write replaces the table and the plot in docs/performance.md.
"""

import argparse
import importlib
import os
import warnings

STUDIES = ("polynomials", "finite_elements", "surrogates", "means")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", nargs="*", default=STUDIES)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if options.write and set(options.studies) != set(STUDIES):
        parser.error("--write needs every study, so that the table comes from one run")
    # The libraries read these as they load.
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "OPENTURNS"):
        os.environ[f"{library}_NUM_THREADS"] = str(options.threads)
    warnings.simplefilter("ignore")
    report = importlib.import_module("report")

    rows = []
    for study in options.studies:
        for row in importlib.import_module(study).rows():
            print(report.line(row), flush=True)
            rows.append(row)
    if options.write:
        report.write(rows, options.threads)


main()
