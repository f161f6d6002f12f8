"""Which table a task reads, given a folder, one file, one frame or a mapping of them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from blicket.data.read import MAX_MEGABYTES, WORKBOOKS, Table, open_table
from blicket.data.source import Source
from blicket.data.spelling import key
from blicket.errors import InputError, choices, listing
from blicket.settings import user_path


class Tables:
    """Reads each table once, however many tasks use it."""

    def __init__(self, data: Any) -> None:
        if isinstance(data, str | Path):
            data = user_path(data)
            if not data.exists():
                raise InputError(f"There is no folder or file {data}.")
        self._data = data
        self._opened: dict[tuple[object, str | None], Table] = {}
        self.is_folder = isinstance(data, Path) and data.is_dir()
        self.is_mapping = isinstance(data, Mapping)
        self.is_single = not (self.is_folder or self.is_mapping)

    def is_handed(self, task: str) -> bool:
        """Whether the task was given a table under its own name, and so on purpose."""
        return self.is_mapping and task in self._data

    def trials(self, task: str, source: Source) -> Table:
        return self._open(self._place(task, source), source.sheet)

    def joined(self, task: str, source: Source) -> Table | None:
        if (join := source.join) is None:
            return None
        if join.data is None and _is_workbook(own := self._place(task, source)):
            return self._open(own, join.sheet)
        if self.is_mapping:
            return self._open(self._entry(join.data or str(join.sheet)), join.sheet)
        if join.data and isinstance(self._data, Path):
            folder = self._data if self.is_folder else self._data.parent
            return self._open(_find_file(folder / user_path(join.data)), join.sheet)
        name = join.data or join.sheet
        raise InputError(
            f"Task {task!r} joins {name!r}, which is not among the data. Give a folder or a "
            f"workbook that has it, or a mapping such as {{{task!r}: trials, {name!r}: children}}."
        )

    def _place(self, task: str, source: Source) -> Any:
        if self.is_mapping:
            return self._entry(task if self.is_handed(task) else source.data or f"{task}.csv")
        if self.is_folder:
            return _find_file(self._data / user_path(source.data or f"{task}.csv"))
        return self._data

    def _entry(self, name: str) -> Any:
        if name in self._data:
            return self._data[name]
        alike = [each for each in self._data if _stem(str(each)) == _stem(name)]
        if len(alike) != 1:
            raise InputError(f"The data have no table for {name!r}. {choices(name, self._data)}")
        return self._data[alike[0]]

    def _open(self, place: Any, sheet: str | None) -> Table:
        sheet = sheet if _is_workbook(place) else None  # a sheet may have been saved as CSV
        identity = (user_path(place) if isinstance(place, str | Path) else id(place), sheet)
        if identity not in self._opened:
            self._opened[identity] = open_table(place, sheet)
        return self._opened[identity]


def _find_file(path: Path) -> Path:
    """The file, or else the only one with its stem in another format."""
    if path.is_file():
        return path
    beside = sorted(path.parent.iterdir()) if path.parent.is_dir() else []
    tables = [each for each in beside if each.suffix.lower() in MAX_MEGABYTES]
    alike = [each for each in tables if _stem(each.name) == _stem(path.name)]
    if len(alike) == 1:
        return alike[0]
    problem = f"{path.parent.absolute()} has no file {path.name}"
    if alike:
        names = listing(each.name for each in alike)
        raise InputError(f"{problem}, and several could be meant: {names}. Name one as `data`.")
    raise InputError(f"{problem}. {choices(path.name, (each.name for each in tables))}")


def _stem(name: str) -> str:
    return key(Path(name).stem if Path(name).suffix.lower() in MAX_MEGABYTES else name)


def _is_workbook(place: Any) -> bool:
    return isinstance(place, str | Path) and Path(place).suffix.lower() in WORKBOOKS
