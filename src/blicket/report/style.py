"""How every figure looks: sized for a journal's page, in colours that everyone can tell apart."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from string import ascii_uppercase
from typing import Any

import matplotlib as mpl
import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from blicket.data.spelling import spell
from blicket.study.declaration import BASE, Declaration

# Okabe and Ito's colours are for models alone, so that a colour never stands for two things.
MODEL_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
# Conditions, options and all else take Tol's muted colours.
COLOURS = ("#332288", "#CC6677", "#44AA99", "#999933", "#882255", "#88CCEE", "#AA4499")
MARKERS = "osD^vPX"
# A line that lies on an earlier one lets it show through its gaps.
DASHES = ("-", (0, (4, 2)), (0, (1, 1.6)), (0, (6, 2, 1, 2)), (0, (2, 3)), (0, (8, 3)))
INK, GREY = "#222222", "#8c8c8c"
MOST_PANELS = 24

Look = dict[str, Any]  # The properties of a matplotlib line.

# Sizes are in inches.
_PAGE_WIDTH = 7.0
_LETTER, _SMALL_LETTER = 0.066, 0.056
_LINE = 0.15
_MOST_IN_LEGEND = 24
_UNDATED: dict[str, Any] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}

_STYLE = {
    "font.size": 8,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.parse_math": False,  # A label such as "$5 or $10" is not an equation.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.titlesize": 8.5,
    "axes.titlepad": 4,
    "axes.titley": 1.0,  # Placing titles automatically is slow.
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 12),
    "axes.labelsize": 8.5,
    "axes.prop_cycle": cycler(color=COLOURS),
    "figure.labelsize": 9,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "legend.frameon": False,
    **{f"{axis}tick.major.{name}": v for axis in "xy" for name, v in (("width", 0.6), ("size", 3))},
    "savefig.dpi": 300,
    "svg.fonttype": "none",  # Text stays editable, and any script is drawn by the viewer's fonts.
    "svg.hashsalt": "blicket",
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw in Blicket's style, leaving matplotlib's settings as they were. Also a decorator."""
    with mpl.style.context(["default", _STYLE]):
        yield


class Figure(mpl.figure.Figure):
    """Keeps its style when saved later, and shows itself in a notebook without pyplot."""

    caption = ""  # Says what is drawn.

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def _repr_svg_(self) -> str:
        return svg(self)


def exported(figure: mpl.figure.Figure, suffix: str) -> bytes:
    """The same figure always gives the same file."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        if suffix == "svg":  # The viewer's fonts will draw the text.
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(file, format=suffix, metadata=_UNDATED.get(suffix))
    return file.getvalue()


def svg(figure: mpl.figure.Figure) -> str:
    return exported(figure, "svg").decode()


class _TicksInView(MaxNLocator):
    """Matplotlib would also build, and then not draw, a tick beyond each end of the axis."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks, slack = np.asarray(super().tick_values(vmin, vmax)), 1e-9 * abs(vmax - vmin)
        return ticks[(min(vmin, vmax) - slack <= ticks) & (ticks <= max(vmin, vmax) + slack)]


def shortened(value: object, width: int = 40, lines: int = 1) -> str:
    """A user's label, cut to fit one line or two."""
    text = "".join(letter if letter.isprintable() else " " for letter in spell(value))
    if len(text) <= width:
        return text
    # A label breaks best between its parts, as in model.variant, and worst inside a word.
    for joint in (r"\.(?=\D)|[:,] ", "[ _:[-]") if lines > 1 else ():
        cuts = [found.end() for found in re.finditer(joint, text)]
        if cuts := [
            cut for cut in cuts if max(len(text[:cut].rstrip()), len(text) - cut) <= width + 1
        ]:
            cut = min(cuts, key=lambda cut: abs(2 * cut - len(text)))
            return f"{text[:cut].rstrip()}\n{text[cut:]}"
    # Long names tend to differ at one end or the other.
    if len(text) > width * lines:
        half = (width * lines - 1) // 2
        text = f"{text[:half]}…{text[-half:]}"
    return "\n".join(text[start : start + width] for start in range(0, len(text), width))


def looks(count: int) -> list[Look]:
    """A colour and a marker for each series."""
    pairs = zip(_colours(count, COLOURS), cycle(MARKERS), strict=False)
    return [{"color": colour, "marker": marker} for colour, marker in pairs]


def model_colours(study: Declaration) -> dict[str, Any]:
    """Each model's colour, by its place in the study. Its variants share it."""
    names = {
        model: [model, *(f"{model}.{variant}" for variant in study.variants)]
        for model in [BASE, *study.models]
    }
    used = [own for own in names.values() if not study.rivals.keys().isdisjoint(own)]
    colours = _colours(len(used), MODEL_COLOURS)
    return {name: colour for own, colour in zip(used, colours, strict=True) for name in own}


def _colours(count: int, palette: Sequence[str]) -> list[Any]:
    """More series than the palette has run from dark to light."""
    if count <= len(palette):
        return list(palette[:count])
    return [tuple(shade) for shade in mpl.colormaps["viridis"](np.linspace(0, 0.92, count))]


def canvas(
    titles: Sequence[object],
    x: str | Sequence[str] = "",
    y: str | Sequence[str] = "",
    *,
    legend: Sequence[tuple[object, Look]] = (),
    share: str = "xy",
    columns: int | None = None,
    height: float | None = None,
    row_labels: Sequence[str] = (),
    wide: bool = False,
    square: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure with a panel for each of the first `MOST_PANELS` titles. Call it while `styled`.

    `x` and `y` label the axes: one text for all panels, or a list with one for each. `legend` pairs
    labels with line properties. `row_labels` are what the y axis must leave room for. Margins are
    worked out here, because matplotlib's layout engines double the drawing time.
    """
    count = min(len(titles), MOST_PANELS)
    columns = min(count, columns or (3 if count in (5, 6, 9) else 4))
    rows = math.ceil(count / columns)
    (x, each_x), (y, each_y) = _common_or_each(x), _common_or_each(y)

    longest = max(map(len, row_labels), default=2)
    ticks = (0.3 + _SMALL_LETTER * longest if longest else 0.12) + (0.15 if each_y else 0)
    left, right = ticks + (0.25 if y else 0.08), 0.15
    across = 0.2 if "y" in share else ticks + 0.1
    width = _PAGE_WIDTH if count > 1 or wide else min(_PAGE_WIDTH, left + 3.8)
    panel_width = (width - left - right - across * (columns - 1)) / columns
    if square and panel_width > 2.6:
        width, panel_width = width - columns * (panel_width - 2.6), 2.6
    height = panel_width if square else height or min(2.5, 0.85 * panel_width, max(0.9, 6 / rows))

    headings = [shortened(title, max(8, int(panel_width / _LETTER)), 2) for title in titles[:count]]
    heading = 0.08 + _LINE * max(text.count("\n") + 1 for text in headings)
    ticked = "x" not in share or count < rows * columns
    down = heading + (0.26 if ticked else 0.08) + (_LINE if each_x else 0)
    entries = [shortened(name, 48) for name, _ in legend] if len(legend) <= _MOST_IN_LEGEND else []
    per_row = max(1, int(width / (0.65 + _LETTER * max(map(len, entries), default=0))))
    top = heading + (0.15 + 0.17 * math.ceil(len(entries) / per_row) if entries else 0.05)
    bottom = (0.5 if x or each_x else 0.3) + (_LINE if count < len(titles) else 0)
    total = top + rows * height + (rows - 1) * down + bottom

    figure, panels = Figure((width, total)), list[Axes]()
    for index, text in enumerate(headings):
        row, column = divmod(index, columns)
        corner = (
            left + column * (panel_width + across),
            total - top - height - row * (height + down),
        )
        shared: dict[str, Any] = {f"share{axis}": panels[0] for axis in share if panels}
        box = corner[0] / width, corner[1] / total, panel_width / width, height / total
        panel = figure.add_axes(box, **shared)
        panel.set_title(text)
        if count > 1:
            at = (corner[0] - 0.13) / width, (corner[1] + height + 0.06) / total
            figure.text(*at, ascii_uppercase[index], weight="bold", size=9)
        for axis, length in (panel.xaxis, panel_width / 1.3), (panel.yaxis, height):
            axis.set_major_locator(_TicksInView(min(6, 2 + int(2 * length)), steps=[1, 2, 5, 10]))
        panel.xaxis.set_label_coords(0.5, -0.24 / height)
        panel.yaxis.set_label_coords(-0.38 / panel_width, 0.5)
        panel.tick_params(
            labelleft="y" not in share or not column,
            labelbottom="x" not in share or index + columns >= count,
        )
        panels.append(panel)
    for panel, label in zip(panels, each_x, strict=False):
        panel.set_xlabel(shortened(label, int(panel_width / _LETTER) + 2))
    for panel, label in zip(panels, each_y, strict=False):
        panel.set_ylabel(shortened(label, int(height / _LETTER) + 6))
    middle = (left + width - right) / 2 / width
    figure.supxlabel(shortened(x, int(width / _LETTER)), x=middle, y=(bottom - 0.44) / total)
    y = shortened(y, max(24, int(total / _LETTER)))
    figure.supylabel(y, x=0.06 / width, y=(bottom + total - top) / 2 / total)
    if entries:
        handles = [Line2D([], [], **look) for _, look in legend]
        spacing: Look = {"columnspacing": 1.4, "handlelength": 2.8}
        figure.legend(handles, entries, loc="upper center", ncols=per_row, **spacing)
    if count < len(titles):
        note = f"The first {count} of {len(titles):,} panels"
        figure.text(0.99, 0.04 / total, note, ha="right", color=GREY)
    return figure, panels


def _common_or_each(labels: str | Sequence[str]) -> tuple[str, Sequence[str]]:
    """The label that all panels share, or else each panel's own."""
    if isinstance(labels, str):
        return labels, ()
    return (labels[0], ()) if len(set(labels)) == 1 else ("", labels)


def as_proportion(panel: Axes, axis: str = "y") -> None:
    """Show the whole range from 0 to 1."""
    panel.set(**{f"{axis}lim": (-0.04, 1.04)})
    getattr(panel, f"set_{axis}ticks")([0, 0.5, 1], ["0", "0.5", "1"])


def whole_scale(panel: Axes, bounds: tuple[float, float], axis: str = "y") -> None:
    """Show a scale from end to end, if it has two."""
    low, high = bounds
    if bounds == (0, 1):
        as_proportion(panel, axis)
    elif math.isfinite(high - low):
        margin = 0.04 * (high - low)
        panel.set(**{f"{axis}lim": (low - margin, high + margin)})


def reference(panel: Axes, level: float | None, axis: str = "y") -> None:
    """A dashed line behind the data, as for chance."""
    if level is not None:
        # `axhline` would rescale every panel that shares an axis.
        x, y = ((0, 1), (level, level)) if axis == "y" else ((level, level), (0, 1))
        look: Look = {"color": GREY, "linewidth": 0.7, "linestyle": (0, (4, 3)), "zorder": 0}
        panel.add_artist(
            Line2D(x, y, transform=getattr(panel, f"get_{axis}axis_transform")(), **look)
        )
        panel.update_datalim([(level, level)], updatex=axis == "x", updatey=axis == "y")
        panel.autoscale(None)  # type: ignore[arg-type]  # Rescales later, unless limits are set.


def shade(panel: Axes, x: Any, low: Any, high: Any, colour: Any, alpha: float = 0.2) -> None:
    """A band. `fill_between` rescales all panels that share an axis, and `fill` is as slow."""
    x, low, high = np.broadcast_arrays(x, low, high)
    outline = np.column_stack([np.append(x, x[::-1]), np.append(low, high[::-1])])
    panel.add_artist(Polygon(outline, color=colour, alpha=alpha, linewidth=0))
    panel.update_datalim(outline)


def whiskers(panel: Axes, at: Any, low: Any, high: Any, axis: str = "y", **look: Any) -> None:
    """Intervals along `axis`, as one broken line, which is much quicker than `errorbar`."""
    gaps = np.full(len(at), np.nan)
    places, ends = (np.column_stack(own).ravel() for own in ((at, at, gaps), (low, high, gaps)))
    x, y = (places, ends) if axis == "y" else (ends, places)
    panel.plot(x, y, **{"linewidth": 0.9, **look, "marker": ""})
