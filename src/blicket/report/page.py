"""One HTML page that opens offline, with its figures and tables as files. All text is escaped."""

import base64
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import jinja2
from matplotlib.figure import Figure

from blicket import __version__
from blicket.report.files import FOR_WORD, REPORT, Files, checked_formats
from blicket.report.style import exported
from blicket.report.tables import Table, as_latex


@dataclass(frozen=True)
class Plot:
    """Shown on the page, and saved as figures/NAME.svg. The caption is by default the figure's."""

    name: str
    figure: Figure
    caption: str = ""

    def drawn(self, formats: Collection[str]) -> "Picture":
        files = {own: exported(self.figure, own) for own in checked_formats(formats)}
        caption = self.caption or getattr(self.figure, "caption", "")
        return Picture(self.name, caption, self.figure.get_figwidth(), files)


@dataclass(frozen=True)
class Picture:
    """A `Plot` that has been drawn, in each format."""

    name: str
    caption: str
    inches: float
    files: dict[str, bytes]


@dataclass(frozen=True)
class Code:
    """Text whose lines and indentation matter."""

    text: str


@dataclass(frozen=True)
class Math:
    """MathML from `equations.notation`, which has escaped the user's text in it."""

    markup: str


@dataclass(frozen=True)
class Notice:
    """A paragraph that must not be missed."""

    text: str


Content = str | Notice | Code | Math | Table | Plot | Picture  # A string is a paragraph.
Contents = Iterator[Content]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Content]

    def drawn(self, formats: Collection[str]) -> "Section":
        blocks = [own.drawn(formats) if isinstance(own, Plot) else own for own in self.blocks]
        return Section(self.title, blocks)


def page(
    title: str,
    lead: str,
    sections: Sequence[Section],
    notices: Sequence[str] = (),
    formats: Collection[str] = (),
) -> Files:
    """The page, its figures and its tables by file name, ready for `write_files`.

    `notices` follow the lead. Figures are saved as SVG, and in any further `formats`.
    """
    attachments, formats = _Attachments(), checked_formats(formats)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("blicket.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(title=title, zip=zip, kind=lambda block: type(block).__name__)
    html = templates.get_template("page.html").render(
        lead=lead,
        notices=notices,
        sections=[section.drawn(formats) for section in sections if section.blocks],
        version=__version__,
        attachments=attachments,
    )
    files: Files = {REPORT: html, **attachments.files}
    if attachments.main_tables:
        word = templates.get_template("for-word.html")
        files[FOR_WORD] = word.render(tables=attachments.main_tables)
    return files


class _Attachments:
    """Numbers the figures and tables as the template meets them, and makes their files."""

    def __init__(self) -> None:
        self.files: Files = {}
        self.main_tables: dict[int, Table] = {}
        self._figure_numbers, self._table_numbers = count(1), count(1)

    def figure(self, picture: Picture) -> dict[str, object]:
        stem = self._free_stem("figures", picture.name, "svg")
        self.files |= {f"figures/{stem}.{own}": drawn for own, drawn in picture.files.items()}
        return {
            "number": next(self._figure_numbers),
            "file": f"figures/{stem}.svg",
            "data": base64.b64encode(picture.files["svg"]).decode(),
        }

    def table(self, table: Table) -> int:
        number = next(self._table_numbers)
        if not table.folded:
            stem = self._free_stem("tables", table.name or f"table-{number}", "tex")
            self.files[f"tables/{stem}.tex"] = as_latex(table, stem)
            self.main_tables[number] = table
        return number

    def _free_stem(self, folder: str, name: str, suffix: str) -> str:
        stem = re.sub(r"[\W_]+", "-", name.casefold()).strip("-")[:60]
        stems = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return next(own for own in stems if f"{folder}/{own}.{suffix}" not in self.files)
