import threading
import time

import pytest

from polylevel_dashboard.jobs import STOPPED
from polylevel_dashboard.own_runs import OwnRuns
from polylevel_dashboard.tasks import Tasks


class Counter:
    """Work that counts until it is told to finish or is abandoned."""

    def __init__(self):
        self.starts, self.finish, self.ended = 0, threading.Event(), threading.Event()

    def __call__(self, name, should_stop):
        self.starts += 1
        yield name
        while not (self.finish.wait(0.002) or should_stop()):
            pass
        self.ended.set()


def draw(tasks, *needs, **options):
    with tasks.drawing():
        return [tasks.need(*need, **options) for need in needs]


def until(condition):
    for _ in range(5000):
        if condition():
            return
        time.sleep(0.002)
    pytest.fail("It never happened.")


@pytest.fixture
def work():
    counter = Counter()
    yield counter
    counter.finish.set()


def test_visitors_share_a_job_and_one_cannot_stop_it_for_another(work):
    first, second = Tasks(), Tasks()
    until(lambda: draw(first, (work, "a"))[0].value == draw(second, (work, "a"))[0].value == "a")
    first.stop()
    (stopped,) = draw(first, (work, "a"))
    assert (stopped.value, stopped.failure, first.is_running) == ("a", STOPPED, False)
    assert second.is_running and not work.ended.is_set()
    work.finish.set()
    until(lambda: draw(second, (work, "a"))[0].finished)
    assert work.starts == 1 and draw(second, (work, "a"))[0].failure is None


@pytest.mark.parametrize("leave", [Tasks.close, Tasks.stop, draw])
def test_work_that_nobody_looks_at_ends(work, leave):
    tasks = Tasks()
    until(lambda: draw(tasks, (work, "a"))[0].value)
    leave(tasks)
    assert work.ended.wait(10)


def test_a_finished_job_is_kept_until_it_is_asked_for_afresh(work):
    tasks = Tasks()
    work.finish.set()
    until(lambda: draw(tasks, (work, "a"))[0].finished)
    draw(tasks)
    assert draw(tasks, (work, "a"))[0].finished and work.starts == 1
    tasks.start()
    until(lambda: draw(tasks, (work, "a"))[0].finished and work.starts == 2)


def test_costly_work_waits_for_start_and_outlasts_a_change(work):
    tasks = Tasks()
    assert "Press Start" in draw(tasks, (work, "a"), costly=True)[0].failure and work.starts == 0
    tasks.start()
    until(lambda: draw(tasks, (work, "a"), costly=True)[0].value)
    assert "running with other settings" in draw(tasks, (work, "b"), costly=True)[0].failure
    assert tasks.is_running and not work.ended.is_set()
    assert draw(tasks, (work, "a"), costly=True)[0].value == "a" and work.starts == 1


def test_costly_work_outlasts_its_visitor_and_any_other_can_stop_it(work):
    runs = OwnRuns()
    first, second = Tasks(runs, lambda: "seed=3"), Tasks(runs)
    first.start()
    until(lambda: draw(first, (work, "a"), costly=True)[0].value)
    first.close()
    assert draw(second, (work, "a"), costly=True)[0].value == "a" and second.is_running and runs.query == "seed=3"
    second.start()
    assert "other settings (seed=3)" in draw(second, (work, "b"), costly=True)[0].failure
    assert work.starts == 1 and not work.ended.is_set()
    second.stop()
    assert work.ended.wait(10) and draw(Tasks(runs), (work, "a"), costly=True)[0].failure == STOPPED


def test_a_failure_is_reported():
    def failing(should_stop):
        yield 1
        raise OSError("no disk")

    tasks = Tasks()
    until(lambda: draw(tasks, (failing,))[0].finished)
    (outcome,) = draw(tasks, (failing,))
    assert (outcome.value, outcome.failure) == (1, "The run failed: no disk")
