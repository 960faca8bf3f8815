from urllib.parse import parse_qsl

import param
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polylevel as pl
from polylevel_dashboard.address import from_query, to_query
from polylevel_dashboard.pins import Pin
from polylevel_dashboard.settings import PRESETS
from polylevel_dashboard.store import Store

ROWS = st.lists(
    st.tuples(st.integers(0, 9), st.integers(0, 99), st.sampled_from([1.5, 4, 2.125])), min_size=1, max_size=4
).map(tuple)
PINS = st.builds(
    lambda rows, measure, setup, seed, letter: Pin(rows, measure, *setup, seed, letter),
    ROWS,
    st.sampled_from(["optimal", "input"]),
    st.sampled_from([("elliptic", (3, 2, 1, 6)), ("log-diffusion", (50, 1)), ("cookies", ())]),
    st.integers(0, 99),
    st.sampled_from("ABCDEFGH"),
)
SPECIAL = {
    "rows": ROWS,
    "pins": st.lists(PINS, max_size=8, unique_by=lambda pin: pin.letter).map(tuple),
    "rates": st.tuples(*[st.sampled_from([0.05, 2, 3.72])] * 5),
    "point": st.lists(st.integers(0, 100), min_size=1, max_size=4).map(tuple),
    "measured": st.booleans(),
}


def values_of(name):
    parameter = Store.param[name]
    if isinstance(parameter, param.Selector):
        return st.sampled_from(list(parameter.objects))
    return st.integers(*parameter.bounds) if isinstance(parameter, param.Integer) else SPECIAL[name]


def state(store):
    return {name: getattr(store, name) for name in store.defaults()}


@given(st.fixed_dictionaries({name: values_of(name) for name in Store().defaults()}))
def test_every_state_survives_its_address(values):
    read, complaints = from_query(Store(), dict(parse_qsl(to_query(Store(**values), {"theme": "dark"}))))
    assert complaints == [] and state(Store(**read)) == values


@given(st.sampled_from(list(Store().defaults())), st.text("0123456789:,@_.-einaf", max_size=12) | st.text(max_size=6))
def test_any_text_is_read_or_reported_and_spares_the_rest(name, text):
    other = "N" if name == "d" else "d"
    values, complaints = from_query(Store(), {name: text, other: "3"})
    assert getattr(Store(**values), other) == 3
    assert (name in values) != bool(complaints)


@pytest.mark.parametrize("text", ["0:8", "0:8:nan", "0:8:1e99", "0:1:2," * 50 + "0:1:2"])
def test_bad_rows_are_reported(text):
    assert "level:degree:oversampling" in from_query(Store(), {"rows": text})[1][0]


def test_an_address_as_people_type_it():
    values, _ = from_query(Store(), {"tolerance": "0.001", "problem": "Cookies", "budget": "10.0"})
    assert values == {"tolerance": 1e-3, "problem": "cookies", "budget": 10}
    assert to_query(Store(problem="cookies"), {}) == "problem=cookies"


def test_pins_that_name_no_setting_take_that_of_their_address():
    values, _ = from_query(Store(), {"pins": "0:8:4@optimal_2:6:3@arcsine", "N": "3", "seed": "5"})
    assert [pin[2:] for pin in values["pins"]] == [("elliptic", (3, 2, 1, 3), 5, letter) for letter in "AB"]


def test_a_new_problem_forgets_the_old_ones_plan_but_not_its_pins():
    pins = (Pin(((0, 2, 4),), "optimal", "elliptic", (5, 2, 1, 3), 0, "A"),)
    store = Store(fill="edited", rows=((0, 2, 4),), pins=pins, N=5, measured=True)
    store.N = 4
    assert store.rows and store.pins and not store.measured
    store.problem = "ishigami"
    assert (store.fill, store.rows, store.pins, store.tolerance, store.N) == ("theorem", (), pins, 1e-2, 4)


def test_there_is_a_preset_for_each_experiment_and_each_regime():
    def theories(group):
        return [pl.complexity(Store(**values).setup.model().rates) for values in PRESETS[group].values()]

    # The exponents in the authors' talk.
    assert [theory.exponent for theory in theories("experiments")] == pytest.approx([1, 1, 4 / 3, 2])
    assert [theory.single_level_exponent for theory in theories("experiments")] == pytest.approx([5 / 3, 2, 7 / 3, 3])
    assert [theory.regime for theory in theories("regimes")] == ["mesh", "balanced", "polynomial", "improved"]
