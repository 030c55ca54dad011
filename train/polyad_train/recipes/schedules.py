"""The paper recipes' learning-rate schedules."""

import math
from typing import Literal

Schedule = Literal["multistep", "cosine", "fixed", "linear", "range-test"]

RANGE_TEST_RATES = 25
_DECAY = 0.85
_MILESTONES, _RESTARTS = 10, 4  # the CP paper gives neither


def pace(schedule: Schedule, fraction: float) -> float:
    """The learning rate's multiplier."""
    match schedule:
        case "multistep":
            return _DECAY ** math.floor(fraction * _MILESTONES)
        case "cosine":
            return (1 + math.cos(math.pi * (fraction * _RESTARTS % 1))) / 2
        case "range-test":
            return (math.floor(fraction * RANGE_TEST_RATES + 1e-9) + 1) / RANGE_TEST_RATES
        case "linear":
            return min(1.0, 2 * (1 - fraction))
        case "fixed":
            return 1.0
