"""What to say about the rows that a test or a model leaves out."""

from collections.abc import Sequence

from blicket.data.spelling import counted
from blicket.data.trials import Trials
from blicket.errors import listing


def dropped(trials: Trials) -> int:
    return sum(map(len, _missing(trials).values()))


def notices(trials: Trials) -> list[str]:
    total = len(trials.frame) + dropped(trials)
    return [
        f"Dropped {len(rows):,} of {counted(total, 'row')} with {reason} (row {listing(rows)})."
        for reason, rows in _missing(trials).items()
    ] + [f"{note}." for note in trials.notes]


def as_names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _missing(trials: Trials) -> dict[str, list[int]]:
    """Rows that `where` leaves out are the user's choice, and no loss."""
    return {why: rows for why, rows in trials.left_out.items() if why.startswith("no value")}
