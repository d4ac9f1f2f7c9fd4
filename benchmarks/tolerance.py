"""Finds the loosest tolerance at which a solver comes close enough to the optimum."""

from collections.abc import Callable
from typing import Any, NamedTuple

CLOSE_ENOUGH = 1e-4

_TIGHTEST = 1e-12
_STEP = 10**0.5
_FAR = 0.03  # An excess from which two steps are taken at once.
_PROGRESS = 0.7  # A solver at its iteration limit goes on only while its excess shrinks so much.


class Attempt(NamedTuple):
    """One fit at one tolerance."""

    tol: float
    seconds: float
    excess: float  # the objective's relative distance above the optimum
    at_limit: bool  # whether the solver ran out of iterations
    model: Any


def loosest(attempt: Callable[[float], Attempt], start: float) -> Attempt:
    """Return the loosest attempt that is close enough, or else the one where the solver gave up.

    Tolerances are resolved to a quarter of a decade.
    """
    missed, found = None, attempt(start)
    while not found.excess <= CLOSE_ENOUGH:
        if missed and missed.at_limit and not found.excess < _PROGRESS * missed.excess:
            return missed
        if found.tol < _TIGHTEST:
            return found
        missed, found = found, attempt(found.tol / _STEP ** (2 if found.excess > _FAR else 1))
    low, high = found.tol, (missed or found).tol
    while high / low > 2:
        middle = attempt((low * high) ** 0.5)
        if middle.excess <= CLOSE_ENOUGH:
            found, low = middle, middle.tol
        else:
            high = middle.tol
    return found
