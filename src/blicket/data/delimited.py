"""Reading CSV and its kin, whatever the delimiter."""

import csv
import io
import re
from itertools import islice

import pandas as pd

from blicket.data.header import SAMPLE_ROWS, below_header, check_width, find_header
from blicket.errors import InputError

# A table's few accented letters cannot tell code pages apart, so only the commonest is read.
CODE_PAGE = "cp1252"
SAVE_AS_UNICODE = "Save the file as CSV UTF-8 or as xlsx."
_SAMPLE_BYTES = 130_000  # under the csv module's limit for one cell


def find_encoding(raw: bytes) -> str:
    import chardet

    found = chardet.detect(
        raw,
        max_bytes=len(raw),
        include_encodings=["utf-8", "utf-8-sig", "utf-16", CODE_PAGE],
        no_match_encoding=None,
        compat_names=False,
    )
    if found["encoding"] is None:
        raise InputError(f"it is not text in Unicode or Western Windows letters. {SAVE_AS_UNICODE}")
    return found["encoding"]


def read_delimited(raw: bytes, encoding: str, default: str) -> tuple[pd.DataFrame, bool]:
    """The table, and whether it has decimal commas. `default` serves if no usual delimiter does."""
    if "16" not in encoding and b"\0" in raw:  # pandas would cut the cell short there
        line = raw.count(b"\n", 0, raw.index(b"\0")) + 1
        raise InputError(f"line {line} has a NUL character, a sign of damage. Export it again.")
    start = io.StringIO(raw[:_SAMPLE_BYTES].decode(encoding, errors="ignore"), newline=None)
    lines = list(islice(start, SAMPLE_ROWS))
    delimiter = _delimiter("".join(lines)[:20_000].replace("\0", ""), default)
    sample = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    width = max(map(len, sample), default=0)
    check_width(width)
    try:
        grid = pd.read_csv(
            io.BytesIO(raw),
            encoding=encoding,
            sep=delimiter,
            names=range(max(width, 1)),
            dtype="str",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if long := re.search(r"in line (\d+), saw", str(error)):
            raise _too_many_cells(int(long[1]), delimiter) from None
        if unclosed := re.search(r"starting at row (\d+)", str(error)):
            raise _unclosed_quote(int(unclosed[1]) + 1) from None
        raise
    if not isinstance(grid.index, pd.RangeIndex):  # pandas's reading of a first row cut short
        raise InputError(f"its first row is over the limit of {_SAMPLE_BYTES:,} bytes.")
    line_ends = raw.count(b"\n") + raw.count(b"\r") - raw.count(b"\r\n")
    if line_ends + (raw[-1] not in b"\r\n") > len(grid):
        _refuse_swallowed_rows(grid, delimiter)
    header = find_header(grid)
    if header < len(sample):
        _align_header(grid, header, len(sample[header]), delimiter)
    # Outside files with semicolons, 1,234 could as well be a thousand.
    comma = re.compile(r"-?\d+,\d+" if delimiter == ";" else r"-?\d+,(\d\d?|\d{4,})")
    commas = delimiter != "," and any(comma.fullmatch(cell) for row in sample for cell in row)
    return below_header(grid, header), commas


def _delimiter(sample: str, default: str) -> str:
    marks = [mark for mark in "\t;,|" if mark in sample] or [default]
    if len(marks) == 1:  # spares a quarter of a second of importing
        return marks[0]
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    # Only the delimiter is open: an apostrophe or a backslash in a label is just a character.
    dialects = {mark: SimpleDialect(mark, '"', "") for mark in marks}
    scores = ConsistencyDetector().compute_consistency_scores(sample, list(dialects.values()))
    return max(marks, key=lambda mark: scores[dialects[mark]].Q or 0)


def _align_header(grid: pd.DataFrame, header: int, cells: int, delimiter: str) -> None:
    """Rows longer than the header are an error, unless R's `write.table` numbered them all."""
    body = grid.iloc[header + 1 :]
    longer = (body.iloc[:, cells:] != "").any(axis="columns")
    if not longer.any():
        return
    numbers = body[0][body[0] != ""]
    numbered = numbers.str.isdigit().all() and numbers.is_unique and longer[numbers.index].all()
    if not (numbered and grid.shape[1] == cells + 1):
        raise _too_many_cells(int(longer.idxmax()) + 1, delimiter)
    grid.iloc[header] = ["", *grid.iloc[header, :cells]]


def _refuse_swallowed_rows(grid: pd.DataFrame, delimiter: str) -> None:
    """Two stray quotation marks turn all the rows between them into one cell."""
    for _, column in grid.items():
        for row, cell in column[column.str.contains(r"[\r\n]")].items():
            # A cell that holds JSON has many commas, but also many quotation marks.
            if cell.count(delimiter) >= max(grid.shape[1] - 1, 1) and '":' not in cell:
                raise _unclosed_quote(row + 1)


def _too_many_cells(row: int, delimiter: str) -> InputError:
    return InputError(
        f"row {row} has more cells than the header has names. If a cell holds {delimiter!r}, "
        "put it in double quotes."
    )


def _unclosed_quote(row: int) -> InputError:
    return InputError(f"row {row} opens a quotation mark that it does not close.")
