"""A second process saves time, and nothing depends on it."""

import os
import threading

import pytest

from blicket import InputError, processes


@pytest.fixture(scope="module")
def delegate():
    with processes.assistant(lambda: os.environ.update(PREPARED="yes")) as delegate:
        yield delegate


def test_a_job_runs_in_the_prepared_process(delegate):
    process, prepared = delegate(lambda: (os.getpid(), os.environ["PREPARED"]))()
    assert process != os.getpid() and prepared == "yes"


def test_a_job_sees_things_as_they_were_when_it_was_handed_over(delegate):
    numbers = [1, 2]
    total = delegate(lambda: sum(numbers))
    numbers.append(3)
    assert total() == 3


def test_a_job_that_cannot_be_sent_is_done_here(delegate):
    lock = threading.Lock()
    assert delegate(lambda: (lock.locked(), os.getpid()))() == (False, os.getpid())


def test_an_error_is_raised_as_if_there_were_no_assistant(delegate):
    def refuse():
        raise InputError("No such column.")

    with pytest.raises(InputError, match="No such column") as raised:
        delegate(refuse)()
    assert raised.value.__cause__ is None


def test_the_work_goes_on_if_the_assistant_is_killed():
    here = os.getpid()
    with processes.assistant(int) as delegate:
        assert delegate(lambda: "done" if os.getpid() == here else os._exit(1))() == "done"
        assert delegate(os.getpid)() == here


def test_the_work_goes_on_where_no_process_can_start(monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("Function not implemented")

    monkeypatch.setattr("loky.ProcessPoolExecutor", refuse)
    with processes.assistant(int) as delegate:
        assert delegate(os.getpid)() == os.getpid()
