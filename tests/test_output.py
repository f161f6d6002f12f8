import csv
import errno
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blicket.errors import InputError
from blicket.output import check_writable, csv_text, unescape, write_files

OLD = {"a.txt": "old a", "figures/b.svg": "old b", "figures/stale.svg": "old c"}
NEW = {"a.txt": "new a", "extra.txt": "new", "figures/b.svg": "new b"}


def contents(folder):
    files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}
    return {name: path.read_text() for name, path in files.items() if ".blicket" not in name}


def test_writes_text_bytes_and_frames_then_replaces_them(tmp_path):
    out = tmp_path / "new" / "out"
    write_files(out, {"a.txt": "one", "f/b.bin": b"two", "c.csv": pd.DataFrame({"x": [0.1 + 0.2]})})
    write_files(out, {"a.txt": "three"})
    write_files(out, {"f/b.bin": b"four"})
    assert contents(out) == {"a.txt": "three", "f/b.bin": "four", "c.csv": f"x\n{0.1 + 0.2}\n"}


@pytest.mark.parametrize("edited", [False, True])
def test_users_files_are_never_replaced(tmp_path, edited):
    if edited:
        write_files(tmp_path, {"a.txt": "ours"})
    (tmp_path / "a.txt").write_text("mine")
    for attempt in (check_writable, write_files):
        with pytest.raises(InputError, match=r"already has a\.txt"):
            attempt(tmp_path, NEW)
    assert contents(tmp_path) == {"a.txt": "mine"}


def test_only_our_own_unedited_stale_files_are_removed(tmp_path):
    write_files(tmp_path, OLD | {"figures/edited.svg": "ours", "other.txt": "kept"})
    mine = {"figures/edited.svg": "mine", "figures/photo.svg": "mine"}
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    write_files(tmp_path, NEW, remove="figures/*")
    assert contents(tmp_path) == NEW | mine | {"other.txt": "kept"}


def test_checking_creates_nothing_and_notices_a_file_in_the_way(tmp_path):
    check_writable(tmp_path / "out", NEW)
    assert not list(tmp_path.iterdir())
    (tmp_path / "figures").write_text("mine")
    with pytest.raises(InputError, match="figures is not a folder"):
        check_writable(tmp_path, NEW)


@pytest.mark.parametrize("name", ["../x", "/x", "C:/x", "a\\b", "", ".blicket/lock", "A.TXT"])
def test_names_mean_one_file_inside_the_folder(tmp_path, name):
    with pytest.raises(InputError, match=r"cannot name a file|would be one file"):
        write_files(tmp_path / "out", {"a.txt": "", name: ""})


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize("owner, call", [(os, "fsync"), (Path, "replace")])
@pytest.mark.parametrize("step", range(4))
def test_a_failure_at_any_step_changes_nothing(tmp_path, monkeypatch, fault, owner, call, step):
    write_files(tmp_path, OLD)
    real, steps = getattr(owner, call), iter(range(100))

    def failing(*arguments):
        if next(steps) == step:
            raise fault
        return real(*arguments)

    monkeypatch.setattr(owner, call, failing)
    with pytest.raises((KeyboardInterrupt, InputError)):
        write_files(tmp_path, NEW, remove=["figures/*"])
    assert contents(tmp_path) == OLD
    write_files(tmp_path, NEW, remove=["figures/*"])
    assert contents(tmp_path) == NEW


@pytest.mark.parametrize("step", range(4))
def test_a_killed_run_leaves_whole_files_and_can_be_repeated(tmp_path, step):
    write_files(tmp_path, OLD)
    script = f"""
import os, pathlib, sys
from blicket.output import write_files
real, steps = pathlib.Path.replace, iter(range(100))
pathlib.Path.replace = lambda *paths: os._exit(9) if next(steps) == {step} else real(*paths)
write_files(sys.argv[1], {NEW!r})
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    left = contents(tmp_path)
    assert all(left[name] in (OLD[name], NEW.get(name)) for name in OLD)
    write_files(tmp_path, dict.fromkeys(NEW, "third"), remove=["figures/*"])
    assert contents(tmp_path) == dict.fromkeys(NEW, "third")


def test_runs_that_share_a_folder_keep_each_others_records(tmp_path):
    names = [f"{number}.txt" for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: write_files(tmp_path, {name: "first"}), names))
    write_files(tmp_path, dict.fromkeys(names, "second"))
    assert contents(tmp_path) == dict.fromkeys(names, "second")


def test_labels_stay_text_and_numbers_stay_numbers():
    frame = pd.DataFrame({"=h": pd.Categorical(["=1+1", "-2", None]), "x": [-1.5, -1e-300, 2]})
    frame["mixed"] = [-3, "@a", None]
    assert csv_text(frame) == "'=h,x,mixed\n'=1+1,-1.5,-3\n-2,-1e-300,'@a\n,2.0,\n"


def test_equal_cells_of_different_types_stay_different():
    cells = pd.Series([1, 1.0, True, "=a", "1", "=a", [1]], dtype=object)
    assert csv_text(cells.to_frame("x")).split() == [
        "x",
        "1",
        "1.0",
        "True",
        "'=a",
        "1",
        "'=a",
        "[1]",
    ]


@given(st.text("=+-@'\t\n ,\"a1", min_size=1))
def test_escaping_is_safe_and_reversible(label):
    cell = list(csv.reader(io.StringIO(csv_text(pd.DataFrame({"x": [label], "y": 1})))))[1][0]
    assert unescape(cell) == label
    assert not cell.lstrip().startswith(("=", "+", "-", "@")) or cell[1:].isdigit()
