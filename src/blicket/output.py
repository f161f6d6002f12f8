"""Writing results: all of them or none, and never over a file that is the user's.

A hidden ledger in the folder holds the checksum of each file written there. A file that the
ledger does not vouch for was put there or edited by someone else.
"""

import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from blicket.errors import InputError, listing
from blicket.settings import user_path

if TYPE_CHECKING:
    import pandas as pd

_PRIVATE = ".blicket"
_LEDGER = f"{_PRIVATE}/written.json"
_Ledger = dict[str, list[str]]

# What a spreadsheet would run, behind any apostrophes; a signed number is only a number.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?([eE][+-]?\d+)?\Z)'*(\s*[=+\-@]|[\t\n])")


def write_files(
    folder: str | Path,
    files: Mapping[str, "str | bytes | pd.DataFrame"],
    *,
    remove: str | Iterable[str] = (),
) -> None:
    """Write `files`, whose names may have a subfolder. Frames become CSV.

    `remove` holds patterns such as "figures/*". Files that match, that Blicket wrote earlier and
    that are not among `files` are deleted, unless the user has edited them.
    """
    from filelock import FileLock

    folder = user_path(folder)
    check_writable(folder, files)
    stage = folder / _PRIVATE / "stage"
    try:
        stage.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(stage.parent / "lock"):
            shutil.rmtree(stage, ignore_errors=True)  # left by a run that was killed
            try:
                _write(folder, stage, files, [remove] if isinstance(remove, str) else remove)
            finally:
                shutil.rmtree(stage, ignore_errors=True)
    except OSError as error:
        problem = f"Cannot write to {folder}: {error.strerror or error}."
        if isinstance(error, PermissionError):
            problem += " If one of its files is open in another program, close it."
        raise InputError(f"{problem} Earlier results are unchanged.") from error


def check_writable(folder: str | Path, names: Iterable[str]) -> None:
    """Raise the error that `write_files` would, so that long work can refuse before it starts."""
    folder, names = user_path(folder), list(names)
    _check_names(names)
    for parent in {folder, *((folder / name).parent for name in names)}:
        nearest = next(path for path in (parent, *parent.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"Cannot write to {parent}: {nearest} is not a folder.")
        # On Windows, `tempfile` takes a refusal for a name in use, and keeps trying others.
        probe = nearest / f"{_PRIVATE}-{secrets.token_hex(8)}"
        try:
            probe.touch(exist_ok=False)
            probe.unlink()
        except OSError as error:
            raise InputError(f"Cannot write to {parent}: {error.strerror}.") from None
    _refuse_foreign(folder, names, _read_ledger(folder))


def replace_file(path: Path, content: bytes) -> None:
    """Write a file so that it is whole or as it was, even if the power fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f"{_PRIVATE}-{secrets.token_hex(8)}")
    try:
        with staged.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def csv_text(frame: "pd.DataFrame") -> str:
    """The columns as CSV, with numbers in full and no label that a spreadsheet would run."""
    frame = frame.reset_index(drop=True)
    safe = frame.rename(columns=_escape)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            safe.isetitem(position, _escape_column(column))
        elif column.dtype == "float64":
            safe.isetitem(position, _spell_numbers(column))
    return safe.to_csv(index=False, lineterminator="\n")


def rounded(value: float, digits: int = 3) -> str:
    """A number for reading, where files keep it in full."""
    plain = value == 0 or 10**-digits <= abs(value) < 1e7
    return f"{value:.{digits}f}" if plain else f"{value:.2e}"


def unescape(cell: str) -> str:
    """The label that `csv_text` wrote as `cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _escape_column(column: "pd.Series") -> "pd.Series":
    """Each distinct label is escaped once. Only text is looked up: 1, 1.0 and True are one key."""
    cells = column.astype(object)
    labels = {cell for cell in cells.tolist() if isinstance(cell, str)}
    changed = {label: safe for label in labels if (safe := _escape(label)) != label}
    if not changed:
        return cells
    return cells.map(lambda cell: changed.get(cell, cell) if isinstance(cell, str) else cell)


def _spell_numbers(column: "pd.Series") -> "pd.Series":
    """Each distinct number is spelt once, since spelling takes most of a long table's time."""
    import numpy as np
    import pandas as pd

    codes, numbers = (column + 0.0).factorize()  # Or else 0 might be spelt as -0.
    spelt = np.array([*map(repr, numbers.tolist()), None], dtype=object)
    return pd.Series(spelt[codes], dtype=object)


def _escape(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = re.sub(r"\r\n?", "\n", value)  # Python 3.11 leaves a lone CR unquoted, ending the row
    return f"'{text}" if _FORMULA.match(text) else text


def _write(
    folder: Path,
    stage: Path,
    files: Mapping[str, "str | bytes | pd.DataFrame"],
    remove: Iterable[str],
) -> None:
    written: _Ledger = {}
    for name, content in files.items():
        text = content if isinstance(content, str | bytes) else csv_text(content)
        data = text.encode() if isinstance(text, str) else text
        replace_file(stage / "new" / name, data)
        written[name] = [hashlib.sha256(data).hexdigest()]

    ledger = _read_ledger(folder)
    _refuse_foreign(folder, files, ledger)  # again, now that no other run can write
    matches = {path.relative_to(folder).as_posix() for glob in remove for path in folder.glob(glob)}
    stale = [name for name in matches - set(files) if _is_ours(folder, name, ledger)]
    earlier = [name for name in (*files, *stale) if (folder / name).exists()]
    for name in earlier:
        (stage / "old" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / name, stage / "old" / name)

    # Both versions are vouched for first, so that a run killed at any point can be repeated.
    both = {name: [_checksum(folder / name), *written[name]] for name in files if name in earlier}
    kept = {name: sums for name, sums in ledger.items() if (folder / name).exists()}
    record = {"version": 1, "files": kept | written | both}
    replace_file(folder / _LEDGER, json.dumps(record).encode())
    _swap(folder, stage, list(files), stale)


def _swap(folder: Path, stage: Path, names: list[str], stale: list[str]) -> None:
    """Move the staged files in; after Ctrl-C or a file locked by Excel, move the old ones back."""
    try:
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / "new" / name).replace(folder / name)
        for name in stale:
            (folder / name).unlink()
    except BaseException:
        moved = [name for name in names if not (stage / "new" / name).exists()]
        for name in moved + [name for name in stale if not (folder / name).exists()]:
            if (stage / "old" / name).exists():
                (stage / "old" / name).replace(folder / name)
            else:
                (folder / name).unlink()
        raise


def _check_names(names: list[str]) -> None:
    """Names can come from users' labels, and must mean the same file on every system."""
    seen: dict[str, str] = {}
    for name in names:
        parts = name.split("/")
        if PureWindowsPath(name).parts != tuple(parts) or {"..", _PRIVATE} & set(parts):
            raise InputError(f"{name!r} cannot name a file inside the output folder.")
        if (other := seen.setdefault(name.casefold(), name)) != name:
            raise InputError(f"{other!r} and {name!r} would be one file on Windows and macOS.")


def _refuse_foreign(folder: Path, names: Iterable[str], ledger: _Ledger) -> None:
    present = [name for name in names if os.path.lexists(folder / name)]
    if foreign := [name for name in present if not _is_ours(folder, name, ledger)]:
        raise InputError(
            f"{folder} already has {listing(foreign)}, which Blicket did not write or which "
            "someone has edited since. Nothing was replaced. Move what you want to keep, or "
            "choose another folder."
        )


def _is_ours(folder: Path, name: str, ledger: _Ledger) -> bool:
    path = folder / name
    plain = name in ledger and path.is_file() and not path.is_symlink()
    return plain and _checksum(path) in ledger[name]


def _read_ledger(folder: Path) -> _Ledger:
    try:
        return dict(json.loads((folder / _LEDGER).read_bytes())["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}  # vouching for nothing is the safe side


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
