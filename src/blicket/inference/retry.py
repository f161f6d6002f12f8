"""A trajectory that fails is tried again with smaller steps, which reach into narrow places.

This is delayed rejection (Mira 2001). The chain stays reversible because a retry counts only if,
from its end, the way back would have needed the same steps.
"""

from collections.abc import Callable

import numpy as np

from blicket.inference.kernel import Chain, Move, Outcome

_RETRIES, _CARE = 2, 2.5  # Each retry's steps are so many times smaller than the last one's.

Transition = Callable[[Chain, np.ndarray, Move], tuple[Chain, Outcome]]


def retried(
    transition: Transition, chain: Chain, momentum: np.ndarray, move: Move
) -> tuple[Chain, float, float]:
    """The chain after a move that failed, the last retry's fall in energy, and the steps taken."""
    steps = []

    def follow(start: Chain, momentum: np.ndarray, attempt: int) -> tuple[Chain, float]:
        certain = move._replace(
            log_care=attempt * np.log(_CARE), tolerance=np.inf, threshold=-np.inf
        )
        end, outcome = transition(start, np.asarray(momentum), certain)
        steps.append(outcome.steps)
        return end, outcome.fall

    for attempt in range(1, _RETRIES + 1):
        end, fall = follow(chain, momentum, attempt)
        if abs(fall) <= move.tolerance:
            break
    falls_back = (follow(end, end.momentum, earlier)[1] for earlier in range(attempt))
    accepted = fall > move.threshold and all(abs(back) > move.tolerance for back in falls_back)
    return end if accepted else chain, fall, sum(steps)
