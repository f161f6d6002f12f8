"""The one reader: a file or a frame becomes a table whose index is the user's row numbers."""

import csv
import hashlib
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from blicket.data.delimited import CODE_PAGE, find_encoding, read_delimited
from blicket.data.header import below_header, check_width, find_header
from blicket.data.spelling import key, spell, tidy
from blicket.errors import InputError, choices
from blicket.settings import user_path

MAX_ROWS = 10_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
RECORDS = (".json", ".jsonl", ".ndjson")
# Workbooks are compressed, and they and JSON pass through Python objects, cell by cell.
MAX_MEGABYTES = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".parquet"), 1_000),
    **dict.fromkeys(WORKBOOKS, 100),
    **dict.fromkeys(RECORDS, 300),
}
_OTHER_PROGRAMS = (".rds", ".rdata", ".rda", ".sav", ".dta", ".mat", ".numbers", ".zip", ".gz")


@dataclass(frozen=True, eq=False)
class Table:
    cells: pd.DataFrame
    name: str
    checksum: str
    decimal_comma: bool = False
    code_page: bool = False  # not Unicode, so that what its accents are is an assumption
    other_sheets: tuple[str, ...] = ()


def open_table(source: Any, sheet: str | None = None) -> Table:
    """The table in a file or in a pandas or Polars frame.

    Cells of text files, workbooks and JSON stay text, so that 007 is not 7, and empty ones are "".
    """
    is_file = isinstance(source, str | Path)
    name = Path(source).name if is_file else "the data frame"
    try:
        table = _from_file(user_path(source), sheet) if is_file else _from_frame(source)
        _check_size(*table.cells.shape)
        if table.cells.empty:
            raise InputError("it has no rows of data.")
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
    except (ValueError, csv.Error, pa.ArrowException, RecursionError) as error:
        raise InputError(f"Cannot read {name}: {str(error).strip().rstrip('.')}.") from None
    return table


def _from_file(path: Path, sheet: str | None) -> Table:
    suffix = path.suffix.lower()
    if suffix in _OTHER_PROGRAMS:
        raise InputError("save it as CSV, TSV, xlsx, Parquet or JSON records.")
    limit = MAX_MEGABYTES.get(suffix, MAX_MEGABYTES[".csv"])
    if path.stat().st_size > limit * 10**6:
        raise InputError(f"it is over the limit of {limit:,} MB for this kind of file.")
    raw = path.read_bytes()
    name, checksum = path.name, hashlib.sha256(raw).hexdigest()
    if not raw:
        raise InputError("it is empty.")
    if suffix in WORKBOOKS:
        cells, sheet, others = _read_workbook(raw, sheet, merges=suffix != ".ods")
        name += f" (sheet {sheet})" if others else ""
        return Table(cells, name, checksum, other_sheets=others)
    if sheet is not None:
        raise InputError(f"it is not a workbook, so it has no sheet {sheet!r}.")
    if suffix == ".parquet":
        return Table(_read_parquet(raw), name, checksum)
    if suffix in RECORDS:
        return Table(_read_records(raw), name, checksum)
    encoding = find_encoding(raw)
    # R's write.table separates with spaces.
    cells, decimal_comma = read_delimited(raw, encoding, " " if suffix == ".txt" else ",")
    code_page = encoding == CODE_PAGE and not raw.isascii()
    name += " (read as Western Windows text)" if code_page else ""
    return Table(cells, name, checksum, decimal_comma, code_page)


def _read_workbook(
    raw: bytes, wanted: str | None, *, merges: bool
) -> tuple[pd.DataFrame, str, tuple[str, ...]]:
    """The sheet asked for or else the first visible table, its name, and the other sheets'."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        if wanted is None:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        elif not (names := [name for name in book.sheet_names if key(name) == key(wanted)]):
            raise InputError(f"it has no sheet {wanted!r}. {choices(wanted, book.sheet_names)}")
        sheets = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in names)
        # A sheet of notes has one column, and a table has more.
        sheet = max(sheets, key=lambda each: min(each.width, 2), default=None)
    except CalamineError as error:
        raise InputError(f"it is damaged, locked or not a workbook ({error}).") from None
    if sheet is None or not sheet.height:
        raise InputError("it is empty.")
    _check_size(sheet.height, sheet.width)
    rows = [list(map(spell, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        # A cell merged over a child's trials holds its value in the first of them only.
        for row in rows[top + 1 : bottom + 1] if left < len(rows[0]) else ():
            row[left] = rows[top][left]
    grid = pd.DataFrame(rows, dtype="str")
    others = tuple(name for name in book.sheet_names if name != sheet.name)
    return below_header(grid, find_header(grid)), sheet.name, others


def _read_parquet(raw: bytes) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(raw))
    _check_size(file.metadata.num_rows, file.metadata.num_columns)
    cells = _plain(file.read().to_pandas(integer_object_nulls=True))
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _read_records(raw: bytes) -> pd.DataFrame:
    """A list of records, an object that holds one such list, or a record on each line."""
    text = raw.decode(json.detect_encoding(raw))
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    space, position = re.compile(r"\s*"), 0
    records: list[Any] = []
    while (position := space.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise InputError(f"it is not valid JSON. {error}") from None
        records += value if isinstance(value, list) else [value]
    if len(records) == 1 and isinstance(records[0], dict):
        lists = [value for value in records[0].values() if isinstance(value, list)]
        records = lists[0] if len(lists) == 1 else records
    if not all(isinstance(record, dict) for record in records):
        raise InputError('it must be a list of records, such as [{"id": "a", "correct": 1}].')
    names = dict.fromkeys(name for record in records for name in record)
    _check_size(len(records), len(names))
    columns = {name: [spell(record.get(name)) for record in records] for name in names}
    return _plain(pd.DataFrame(columns, dtype="str", index=pd.RangeIndex(1, len(records) + 1)))


def _from_frame(frame: Any) -> Table:
    if not isinstance(frame, pd.DataFrame):
        if not hasattr(frame, "__arrow_c_stream__") or isinstance(frame, pd.Series):
            kind = type(frame).__name__
            raise InputError(f"give a file's path or a pandas or Polars frame, not a {kind}.")
        frame = pa.table(frame).to_pandas(integer_object_nulls=True)
        for name, column in frame.select_dtypes("category").items():
            if not column.cat.ordered:  # in Polars only an Enum has an order of its own
                frame[name] = column.astype("str")
    cells = _plain(frame)
    digest = hashlib.sha256(repr(list(cells.columns)).encode())
    digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy() if cells.size else b"")
    for _, column in cells.select_dtypes("category").items():
        digest.update(repr(list(column.cat.categories)).encode())
    return Table(cells, "the data frame", digest.hexdigest())


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """With named indexes as columns, whole row numbers, and no mixed or nested cells."""
    if indexes := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(indexes)
    if not (frame.index.dtype.kind in "iu" and frame.index.is_unique):
        frame = frame.reset_index(drop=True)
    frame = frame.set_axis([tidy(spell(name)) for name in frame.columns], axis="columns")
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype == object:
            texts = [spell(value) for value in column.where(column.notna(), "")]
            frame.isetitem(position, pd.array(texts, dtype="str"))
        elif column.dtype == "float16":  # pandas cannot index by it
            frame.isetitem(position, column.astype("float32").array)
    # pandas's name for the column of row numbers that R wrote
    return frame.drop(columns="Unnamed: 0", errors="ignore").rename_axis(None)


def _check_size(rows: int, columns: int) -> None:
    check_width(columns)
    if rows > MAX_ROWS:
        raise InputError(f"it has more than the limit of {MAX_ROWS:,} rows.")
