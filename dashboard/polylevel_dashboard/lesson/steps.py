"""The lesson's steps. Each has one control, and computes its pictures and the one thing to notice in them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from polylevel_dashboard import formats, style
from polylevel_dashboard.lesson import plate
from polylevel_dashboard.lesson.plate import FINEST, GRID
from polylevel_dashboard.plots.ranges import padded
from polylevel_dashboard.plots.sketch import Drawing, Series

_RUNS = 40
_EDGE = 0.9
_DEGREES = (4, 8, 12, 16, 20, 24)
#: The cost of those runs on the finest level.
_WORK = 40_960
_THINNINGS = (1, 2, 3, 4, 6)
_BEST_THINNING = 4
_COLOURS = style.level_colours(FINEST + 1)
_LEVELS = range(FINEST + 1)
_MULTILEVEL = style.COLOURS["theorem"]
_SINGLE = style.COLOURS["single-level"]
_INPUT = "Uncertain input y"
_OUTPUT = "Stored heat f"
_DIVISOR = "Ratio of each level's runs to the next one's"


class Scene(NamedTuple):
    #: In HTML with glossary marks, as is a step's text.
    notice: str
    drawings: tuple[Drawing, Drawing]


class Step(NamedTuple):
    title: str
    text: str
    #: Its control's label, the values that it takes, and the one that it starts from.
    control: str
    values: Sequence[int]
    first: int
    scene: Callable[[int], Scene]


def play(number: int, value: int, should_stop: Callable[[], bool]) -> Iterator[Scene]:
    yield STEPS[number - 1].scene(value)


def _truth() -> Series:
    return Series("Exact", GRID, plate.exact(), style.GREY, "dashed", width=2)


def _mesh(level: int) -> str:
    return formats.mesh(plate.model().label(level))


def _output_range() -> tuple[float, float]:
    return padded([plate.exact(), plate.on_level(0)])


def _levels(level: int) -> Scene:
    curves = [
        Series(f"Level {own}", GRID, plate.on_level(own), _COLOURS[own], width=4 if own == level else 1.5)
        for own in range(level + 1)
    ]
    lines = np.linspace(-1, 1, 2 ** (level + 1) + 1)
    ends = [-1.0, 1.0]
    mesh = [
        Series("", x, y, _COLOURS[level], width=1.5) for at in lines for x, y in ((ends, [at, at]), ([at, at], ends))
    ]
    error = plate.size(plate.on_level(level) - plate.exact()) / plate.size(plate.exact())
    return Scene(
        f"On level {level}, one [run] costs {plate.cost(level):,.0f} cells of [work], and is off by "
        f"{formats.percent(error)}. Each further level costs 4 times as much, and is about 4 times closer.",
        (
            Drawing("What the solver returns", _INPUT, _OUTPUT, [*curves, _truth()], y_range=_output_range()),
            Drawing(f"The plate's mesh on level {level}: {_mesh(level)}", "", "", mesh, is_square=True),
        ),
    )


def _fit(measure: str, degree: int) -> Drawing:
    draw = plate.typical_draw(measure, degree, _RUNS)
    colour = style.COLOURS[measure]
    label = "Runs; the size is the [w|weight]" if measure == "optimal" else "Runs"
    low, high = padded([plate.exact()], 0.5)
    ticks = [Series("", [y, y], [low, low + (high - low) / 12], colour, width=1.5) for y in draw.y.tolist()]
    series = [
        _truth(),
        Series(f"Fit of degree {degree}", GRID, draw.fit(GRID[:, None]), colour),
        Series(label, draw.y, draw.values, style.GREY, None, 9 * np.sqrt(draw.weights)),
    ]
    ticks += [Series("", [y, y], [low, high], style.GREY, "dashed", width=1) for y in (-_EDGE, _EDGE)]
    title = f"{_RUNS} [{measure}] points, ticked below"
    return Drawing(title, _INPUT, _OUTPUT, series + ticks, x_range=(-1.02, 1.02), y_range=(low, high))


def _near_edges(measure: str, degree: int) -> int:
    return int(np.sum(np.abs(plate.typical_draw(measure, degree, _RUNS).y) > _EDGE))


def _uniform(degree: int) -> Scene:
    errors = [plate.typical_draw("input", own, _RUNS).error for own in _DEGREES]
    error = errors[_DEGREES.index(degree)]
    best = _DEGREES[int(np.argmin(errors))]
    notice = f"At degree {degree} the [error] is {formats.rough(error)}. "
    if error > 2 * min(errors):
        notice += f"That is {formats.rough(error / min(errors))} times that of degree {best}: "
        notice += "between the last points and the edges, nothing holds the polynomial, and it swings." * (
            degree > best
        )
        notice += "the polynomial is too stiff for the peak. Raise the degree." * (degree < best)
    else:
        notice += "The peak wants a higher degree. Raise it, and watch the edges."
    colour = style.COLOURS["input"]
    series = [Series("", _DEGREES, errors, colour, dots=7), Series("Now", [degree], [error], colour, None, 16)]
    return Scene(
        notice, (_fit("input", degree), Drawing("Past some degree, it gets worse", "Degree", "Error", series, "y"))
    )


def _optimal(degree: int) -> Scene:
    uniform, optimal = (plate.typical_draw(measure, degree, _RUNS).error for measure in ("input", "optimal"))
    squares = plate.space(degree).basis(GRID[:, None]) ** 2
    series = [
        Series(f"The fit's waviest [term], of degree {degree}, squared", GRID, squares[:, -1], style.GREY, width=1.5),
        Series(
            "The mean of all such squares: the points' [ρ|density]",
            GRID,
            squares.mean(axis=1),
            style.COLOURS["optimal"],
        ),
    ]
    notice = f"{_near_edges('optimal', degree)} of the {_RUNS} points now lie outside the dashed lines, against "
    notice += f"{_near_edges('input', degree)} before. The error is {formats.rough(optimal)}"
    if uniform > 1.5 * optimal:
        notice += f", which is {formats.rough(uniform / optimal)} times less than with uniform points."
    else:
        notice += f", against {formats.rough(uniform)}: at so low a degree, uniform points do about as well."
    density = Drawing("Why the edges", _INPUT, "Size", series, y_range=(0, 7))
    return Scene(notice, (_fit("optimal", degree), density))


def _correction(level: int) -> np.ndarray:
    return plate.on_level(level) - (plate.on_level(level - 1) if level else 0)


def _corrections(level: int) -> Scene:
    curves = [
        Series(f"Level {own} − level {own - 1}" if own else "Level 0", GRID, _correction(own), _COLOURS[own])
        for own in range(level + 1)
    ]
    sizes = np.array([plate.size(_correction(own)) for own in _LEVELS])
    ratio = formats.rough(sizes[0] / sizes[level])
    trends = [
        Series("A run's cost", _LEVELS, [plate.cost(own) / plate.cost(0) for own in _LEVELS], _SINGLE, dots=7),
        Series("The correction's size", _LEVELS, sizes / sizes[0], _MULTILEVEL, dots=7),
        Series("", [level], [sizes[level] / sizes[0]], _MULTILEVEL, None, 16),
    ]
    return Scene(
        f"The correction of level {level} is {ratio} times smaller than level 0. So the percentage error of its fit "
        f"may be {ratio} times larger, and do no more harm. A rough fit will do, and needs few runs.",
        (
            Drawing("Level 0 and the corrections", _INPUT, _OUTPUT, curves, y_range=padded([_correction(0), [0]])),
            Drawing("The costlier, the smaller", "Level", "Relative to level 0", trends, "y"),
        ),
    )


def _spending(thinning: int) -> Scene:
    sums = {own: plate.typical_sum(_WORK, own) for own in _THINNINGS}
    chosen = sums[thinning]
    errors = [own.errors[-1] for own in sums.values()]
    fits = (plate.typical_draw("optimal", degree, _RUNS).fit for degree in _DEGREES)
    single = min(plate.size(fit(GRID[:, None]) - plate.exact()) for fit in fits)
    runs = [
        Series(f"Level {level}: {count:,}", [level, level], [1, count], _COLOURS[level], width=28)
        for level, count in enumerate(chosen.runs)
    ]
    series = [
        Series("Multilevel", _THINNINGS, errors, _MULTILEVEL, dots=7),
        Series("", [thinning], chosen.errors[-1:], _MULTILEVEL, None, 16),
        Series(f"{_RUNS} fine runs, at their best degree", [1, _THINNINGS[-1]], [single] * 2, _SINGLE, "dashed"),
    ]
    ratio = single / chosen.errors[-1]
    return Scene(
        f"Level 0 gets {chosen.runs[0]:,} runs and level {FINEST} gets {chosen.runs[-1]}. For the same work, the error "
        f"is {formats.rough(max(ratio, 1 / ratio))} times {'less' if ratio > 1 else 'more'} than that of the best fit "
        f"to {_RUNS} runs on the finest level.",
        (
            Drawing("Runs", "Level", "Runs", runs, "y", (-0.6, FINEST + 0.6), (1, 1e4)),
            Drawing("The same work, shared out", _DIVISOR, "Error", series, y_range=padded([errors, single, 0])),
        ),
    )


def _sum(level: int) -> Scene:
    chosen = plate.typical_sum(_WORK, _BEST_THINNING)
    curves = [
        Series(f"Up to level {own}", GRID, chosen.partial_sums[own], _COLOURS[own], width=4 if own == level else 1.5)
        for own in range(level + 1)
    ]
    errors = [
        Series("", _LEVELS, chosen.errors, _MULTILEVEL, dots=7),
        Series("Now", [level], [chosen.errors[level]], _MULTILEVEL, None, 16),
    ]
    notice = f"The fit of level 0, from {chosen.runs[0]:,} cheap runs, has the right shape at the wrong height."
    if level:
        notice = f"Just {chosen.runs[level]} runs on level {level} take the error from "
        notice += f"{formats.rough(chosen.errors[level - 1])} to {formats.rough(chosen.errors[level])}. "
        notice += "The sharp peak still comes from the many cheap runs."
    return Scene(
        notice,
        (
            Drawing("The sum of the fits", _INPUT, _OUTPUT, [*curves, _truth()], y_range=_output_range()),
            Drawing("Each correction lowers the error", "Finest level in the sum", "Error", errors, "y"),
        ),
    )


def _slope(level: int) -> Scene:
    methods = {"single-level": ("Single level", _SINGLE), "theorem": ("Multilevel", _MULTILEVEL)}
    curves = {method: plate.schedule_curve(method) for method in methods}
    slopes = {method: -np.polyfit(np.log(curve[0, 1:]), np.log(curve[1, 1:]), 1)[0] for method, curve in curves.items()}
    series = []
    for method, (title, colour) in methods.items():
        errors, works = curves[method]
        series.append(Series(f"{title}: [λ|slope] {formats.rough(slopes[method])}", errors, works, colour, dots=7))
        series.append(Series("", errors[[level]], works[[level]], colour, None, 16))
    savings = curves["single-level"][1] / curves["theorem"][1]
    lead = [
        Series("", _LEVELS, savings, _MULTILEVEL, dots=7),
        Series("Now", [level], savings[[level]], _MULTILEVEL, None, 16),
    ]
    single, many = (formats.rough(10**slope) for slope in slopes.values())
    return Scene(
        f"For about the same error, multilevel takes <b>{formats.rough(savings[level])} times less work</b> here, and "
        f"its lead keeps growing: a tenth of the error costs it {many} times the work, and a single level {single} "
        "times. The full page has a smoother plate with two inputs, so its figures differ.",
        (
            Drawing("Work against error", "Error (more accurate →)", "Work, in cells", series, "xy", (0.2, 1e-4)),
            Drawing("The saving grows", "Finest level", "Times less work", lead, y_range=padded([savings, [0]])),
        ),
    )


STEPS = (
    Step(
        "A costly function",
        "A plate is heated, and how well it conducts depends on an uncertain number [y]. We want the stored heat "
        "[f] for every [y]. A solver computes it for one [y] at a time, on a mesh. Each mesh is a <b>[level]</b>: a "
        "finer one is more accurate, and costlier.",
        "Level", range(FINEST + 1), 1, _levels,
    ),
    Step(
        "A polynomial fit goes wrong",
        f"We cannot afford a run for every [y]. So we make {_RUNS} runs at random points, and fit a polynomial by "
        "least squares: a [surrogate]. A higher [degree] should follow the peak better. The draw shown is a typical "
        "one.",
        "Degree", _DEGREES, 20, _uniform,
    ),
    Step(
        "Optimal points mend it",
        "Polynomials are largest near the edges, so that is where they need holding. <b>[optimal|Optimal] "
        "points</b> are drawn more densely just there. Each gets a [w|weight] of one over the density, so that the "
        "edges do not count too much.",
        "Degree", _DEGREES, 20, _optimal,
    ),
    Step(
        "Corrections shrink",
        "Those runs were all on the finest mesh, which is costly. But the finest level is just level 0, plus the "
        "change from level 0 to level 1, plus the change from 1 to 2, and so on. Each change is a "
        "<b>[correction]</b>.",
        "Level", range(1, FINEST + 1), 3, _corrections,
    ),
    Step(
        "Spend runs where they are cheap",
        f"We fit level 0 and each correction by a polynomial of its own, for the [work] that those {_RUNS} fine runs "
        "cost. Level 0 is large and needs an accurate fit, but its runs are cheap. The last correction is costly, but "
        "tiny.",
        _DIVISOR, _THINNINGS, _BEST_THINNING, _spending,
    ),
    Step(
        "Add the fits up",
        "The <b>[multilevel]</b> surrogate is the sum of those fits. The coarse level gives the shape, and a few "
        "runs on finer levels move it into place. A [theorem] says how many runs each level should get; the "
        "[adaptive] method finds that out from the runs themselves.",
        "Finest level in the sum", range(FINEST + 1), 2, _sum,
    ),
    Step(
        "The theorem's slope",
        "Here a tenth of the error takes 10 times the cells in each run, and 10 times the runs. A [single-level] pays "
        "both: 100 times the work, a <b>[λ|slope]</b> of 2 on logarithmic axes. Multilevel keeps the many runs coarse "
        "and the fine runs few. As errors shrink, it comes to pay only 10 times: a slope of 1. That is the [theorem].",
        "Finest level", range(1, FINEST + 1), FINEST, _slope,
    ),
)  # fmt: skip
