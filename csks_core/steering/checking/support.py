"""How sure the checks are that a passage gives an answer."""

import math

from csks_core.steering.checking.reader import Reading


def support(reading: Reading | None, coverage: float) -> float:
    return 1 / (1 + math.exp(-max(reading.odds, -30) / 4 - 1)) if reading else coverage
