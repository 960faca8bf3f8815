"""What each symbol and word of the page means. docs/glossary.md is made from this."""

import re
from html import escape, unescape
from typing import NamedTuple


class Entry(NamedTuple):
    #: As it is typeset, in HTML.
    shown: str
    meaning: str


def _section(*entries: tuple[str, str, str]) -> dict[str, Entry]:
    return {key: Entry(shown, meaning) for key, shown, meaning in entries}


SECTIONS = {
    "The problem": _section(
        ("f", "<i>f</i>", "The output: the number that the solver returns for given inputs."),
        (
            "y",
            "<i>y</i>",
            "The uncertain inputs. Each has a known distribution; in the built-in problems it is uniform.",
        ),
        ("N", "<i>N</i>", "The number of uncertain inputs."),
        ("x", "<i>x</i>", "A place in the body whose temperature is computed; in cubature, a point of the unit cube."),
        ("u", "<i>u</i>", "The solution of the differential equation: the temperature at each place."),
        ("a", "<i>a</i>", "The equation's coefficient: how well each place conducts heat. It depends on the inputs."),
        (
            "d",
            "<i>d</i>",
            "The dimension of space: 1 for a rod, 2 for a plate, 3 for a block. In cubature, of the cube.",
        ),
        (
            "r",
            "<i>r</i>",
            "The smoothness in space, and the degree of the finite elements. With more, a finer mesh gains more.",
        ),
        ("s", "<i>s</i>", "The smoothness in the inputs. With more, a higher degree gains more."),
        ("ψ", "<i>ψ<sub>n</sub></i>", "Cosine waves in space, ever finer. Input n says how strong wave n is."),
        ("F", "<i>F</i>", "The small square that is heated, and over which the temperature is added up."),
        (
            "well",
            "borehole",
            "r_w and r are the radii of the hole and of its influence, L its length, K_w its conductivity; T and H "
            "are the transmissivity and the head of the upper and the lower aquifer.",
        ),
        ("run", "run", "One call of the solver, for one value of the inputs, on one level."),
        ("work", "work", "The cost of all runs, added up. A run on a mesh costs its number of cells."),
        ("surrogate", "surrogate", "A polynomial that stands in for the solver. It takes microseconds to evaluate."),
    ),
    "Levels": _section(
        (
            "level",
            "level",
            "One version of the solver, such as one mesh. Level 0 is the coarsest and cheapest. Each further one is "
            "more accurate, and dearer.",
        ),
        ("ℓ", "<i>ℓ</i>", "The number of a level, from 0 for the coarsest."),
        ("L", "<i>L</i>", "The finest level in use."),
        ("fℓ", "<i>f<sub>ℓ</sub></i>", "The output as level ℓ computes it."),
        (
            "correction",
            "correction",
            "The change in the output from one level to the next. It is small, so a rough fit from few runs will do.",
        ),
        ("Π", "Π", "The weighted least-squares fit by a polynomial. Its index says which degree is used."),
        (
            "S",
            "<i>S<sub>L</sub> f</i>",
            "The multilevel surrogate: the fit of level 0, plus the fit of each correction up to level L.",
        ),
        (
            "multilevel",
            "multilevel",
            "Using many cheap runs on coarse levels for the shape of the output, and a few dear ones on fine levels "
            "to correct it.",
        ),
        ("single-level", "single level", "Not multilevel: all runs of a fit are made on the finest level."),
        (
            "theorem",
            "theorem",
            "The complexity theorem of Haji-Ali, Nobile, Tempone and Wolfers. From a problem's rates, it prescribes a "
            "degree for each level, and bounds the work.",
        ),
        (
            "adaptive",
            "adaptive",
            "The method that needs no rates. It learns from its runs which levels and terms to add.",
        ),
        ("pilot", "pilot", "A few cheap fits, made first, that measure a problem's rates and costs."),
        ("plan", "plan", "A list of levels, each with a degree and a number of points for each term."),
        (
            "checks",
            "checks",
            "Runs at the extremes of the inputs and on a yet finer level, made before a result is called converged.",
        ),
        (
            "extrapolation",
            "extrapolation",
            "Where the corrections shrink steadily, adding those that finer levels would bring, without running them.",
        ),
    ),
    "Errors": _section(
        ("ε", "<i>ε</i>", "The tolerance: the error that you will accept."),
        ("error", "error", "The distance from the exact output, as a root mean square over the inputs: the L² norm."),
        (
            "bound",
            "error bound",
            "What a method can tell of its own error from its runs. It holds in at least 95 cases of 100.",
        ),
        ("converged", "converged", "The error bound is below the tolerance, and the checks have found nothing amiss."),
        ("bias", "bias", "The error of the finest level itself, which no further run on it can remove."),
        ("e", "<i>e<sub>ℓ</sub></i>", "The error of the fit on level ℓ."),
        (
            "std",
            "standard deviation",
            "How much the output varies over the inputs. A relative tolerance is a share of it.",
        ),
    ),
    "Fits": _section(
        (
            "term",
            "term",
            "One polynomial of the basis. A fit has a coefficient for each, and needs more points than terms.",
        ),
        ("degree", "degree", "The highest power in a fit, summed over the inputs."),
        ("m", "<i>m<sub>ℓ</sub></i>", "The degree of the fit on level ℓ."),
        (
            "φ",
            "<i>φ</i>",
            "The terms: polynomials that are orthonormal for the inputs' distribution. For uniform inputs they are "
            "Legendre's.",
        ),
        ("p", "<i>p</i>", "A term's degree in each input."),
        ("c", "<i>c</i>", "A term's coefficient. Its square is that term's part of the variance."),
        ("Λ", "Λ", "The index set: which terms a fit uses. |Λ| is their number."),
        ("M", "<i>M</i>", "The number of points in a fit. Each takes a run."),
        ("ρ", "<i>ρ</i>", "The density that points are drawn from, relative to the inputs' own."),
        (
            "w",
            "<i>w</i>",
            "A point's weight in the fit: one over its density, so that crowded places do not count too much.",
        ),
        (
            "optimal",
            "optimal",
            "Points drawn where the terms are large, which is near the edges. They make a fit stable with the fewest "
            "runs.",
        ),
        (
            "arcsine",
            "arcsine",
            "Points that crowd the ends of every input, whatever the terms. With one or two inputs they are nearly "
            "optimal; with many, they waste runs on corners.",
        ),
        (
            "input",
            "uniform",
            "Points drawn as the inputs themselves are. They leave too few near the edges for a high degree.",
        ),
        (
            "G",
            "<i>G</i>",
            "The Gram matrix: the terms' inner products as the points measure them. Perfect points would give the "
            "identity I.",
        ),
        (
            "G−I",
            "‖<i>G</i>\u00a0−\u00a0<i>I</i>‖",
            "How far the points are from perfect. At most ½ guarantees a good fit, but fits are usually good long "
            "before that.",
        ),
        (
            "eigenvalue",
            "eigenvalue",
            "An eigenvalue of G near 0 means a polynomial that the points hardly see, so that the fit can swing by "
            "it. Large ones do little harm.",
        ),
        (
            "K",
            "<i>K</i>",
            "The most that the weighted terms can add up to at one point. The points needed grow in proportion to it.",
        ),
        ("κ", "<i>κ</i>", "A constant of the stability theorem, about 0.077."),
    ),
    "Rates": _section(
        ("α", "<i>α</i>", "How fast a fit improves: doubling the degree divides its error by 2 to this power."),
        ("σ", "<i>σ</i>", "How fast a fit gets dearer: doubling the degree multiplies the terms by 2 to this power."),
        ("β", "<i>β</i>", "How fast the levels improve: each divides the solver's error by 2 to this power."),
        (
            "βs",
            "<i>β</i><sub>s</sub>",
            "The strong rate: each level divides the solver's error, with its roughness in the inputs, by 2 to this "
            "power.",
        ),
        (
            "βw",
            "<i>β</i><sub>w</sub>",
            "The weak rate: each level divides the mere size of the solver's error by 2 to this power. It is at least "
            "the strong one.",
        ),
        ("γ", "<i>γ</i>", "How fast the levels get dearer: each multiplies the cost of a run by 2 to this power."),
        (
            "λ",
            "<i>λ</i>",
            "The slope of work against error on logarithmic axes. A tenth of the error takes 10 to this power times "
            "the work.",
        ),
        (
            "t",
            "<i>t</i>",
            "The power of the logarithm in the theorem's bound on work. It matters less and less as the error falls.",
        ),
    ),
    "Statistics and means": _section(
        (
            "first",
            "<i>S<sub>n</sub></i>",
            "The first-order Sobol index: the share of the output's variance that input n explains alone.",
        ),
        (
            "total",
            "<i>T<sub>n</sub></i>",
            "The total Sobol index: the share of the variance that input n has a part in, alone or with others.",
        ),
        ("μ", "<i>μ</i>", "The mean of the output over the inputs. With a hat, its estimate."),
        ("n", "<i>n</i>", "The number of points in an estimate of the mean."),
        ("band", "99% band", "The interval that holds the true mean with 99% probability, by Bayesian cubature."),
        (
            "spectrum",
            "<i>ŷ<sub>k</sub></i>, <i>λ<sub>k</sub></i>",
            "The fast transform of the values at the points, and that of the prior's covariance.",
        ),
        ("random", "Monte Carlo", "Independent random points. A tenth of the error takes 100 times as many."),
        ("lattice", "lattice", "Evenly spread points on a slanted grid."),
        ("sobol", "Sobol'", "Evenly spread points that fill every box of a family equally."),
        ("polynomial", "polynomial", "The mean of a polynomial surrogate, which is its constant term."),
    ),
}
GLOSSARY = {key: entry for section in SECTIONS.values() for key, entry in section.items()}
_MARK = re.compile(r"\[([^\[\]|]+)(?:\|([^\[\]]+))?\]")


def explain(html: str) -> str:
    """Make [key], or [key|other words], explain itself. Only the page's own text may come here, never a user's.

    The keyboard stops at the first of each.
    """
    seen = set()

    def marked(found: re.Match[str]) -> str:
        key, words = found.groups()
        entry = GLOSSARY[key]
        stop = -1 if key in seen else 0
        seen.add(key)
        attributes = f'class="term" role="term" tabindex="{stop}" aria-description="{escape(entry.meaning)}"'
        return f"<span {attributes}>{words or entry.shown}</span>"

    return _MARK.sub(marked, html)


def as_markdown() -> str:
    lines = ["# Glossary", "", "The dashboard shows these same sentences where a word or a symbol appears."]
    for title, section in SECTIONS.items():
        lines += ["", f"## {title}", "", "| Word or symbol | Meaning |", "|---|---|"]
        lines += [f"| {entry.shown} | {unescape(entry.meaning).replace('|', '&#124;')} |" for entry in section.values()]
    return "\n".join(lines) + "\n"
