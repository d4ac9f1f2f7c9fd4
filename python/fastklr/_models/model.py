"""A fitted model: its scores, and the link from them to predictions."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows
from fastklr._models.expansion import KernelExpansion
from fastklr._models.linear import LinearFunction
from fastklr._models.pairs import pairs_among

IMPOSSIBLE = -1000.0
"""The log-odds of a class of weight 0: a round number whose exponential is 0 in float64."""


class Link(StrEnum):
    """What the scores mean. Two classes always have one score, which favours the second."""

    PAIRS = "pairs"
    """One per pair of classes, (0, 1), (0, 2), ..., (1, 2), ..., favouring the earlier."""
    SOFTMAX = "softmax"
    """One per class: its log-probability, up to a constant."""
    LARGEST = "largest"
    """One per class, without probabilities."""
    LOGISTIC_EACH = "logistic-each"
    """One per class: its log-odds against the rest. The probabilities are scaled to sum to 1."""
    VALUE = "value"
    """The prediction itself."""
    OUTLIER = "outlier"
    """Positive for an inlier."""


@dataclass(frozen=True, eq=False)
class Model:
    function: KernelExpansion | LinearFunction
    link: Link
    classes: NDArray[Any] = field(default_factory=lambda: np.empty(0))
    """Sorted; empty for VALUE and OUTLIER."""
    calibration: Floats = field(default_factory=lambda: np.empty(0))
    """LIBSVM's probability model, or empty. PAIRS has the rows probA and probB, VALUE the scale
    of the Laplace noise, and OUTLIER the ten density marks."""

    @property
    def has_probabilities(self) -> bool:
        """Whether it gives a probability to each class."""
        if self.link == Link.PAIRS:
            return self.calibration.size > 0
        return self.link in (Link.SOFTMAX, Link.LOGISTIC_EACH)

    def decisions(self, X: Rows, run: _core.Run, raw: bool = False, pairs: bool = False) -> Floats:
        """Apply `decide` to the scores of X."""
        return self.function.scores(X, run, lambda scores: self.decide(scores, run, raw, pairs))

    def decide(
        self, scores: Floats, run: _core.Run, raw: bool = False, pairs: bool = False
    ) -> Floats:
        """From scores to a vector, if there is one score, or else to a column per class.

        `raw` leaves out Platt's model, and `pairs` keeps a column per pair.
        """
        calibrated = self.link == Link.PAIRS and self.has_probabilities and not raw
        if calibrated:  # for two classes the score favours the later one
            slopes, offsets = self.calibration
            scores = (offsets if len(self.classes) == 2 else -offsets) - slopes * scores
        if scores.shape[1] == 1:
            return scores[:, 0]
        if self.link != Link.PAIRS or pairs:
            return scores
        if not calibrated:
            return _core.count_votes(scores, len(self.classes), run)
        return self._couple(scores, run)

    def _couple(self, log_odds: Floats, run: _core.Run) -> Floats:
        """Coupling gives each class about 1e-7 at least, so the impossible ones stay out of it."""
        classes, (slopes, offsets) = len(self.classes), self.calibration
        if slopes.all():
            return _core.couple_pairs(log_odds, classes, run)
        earlier, later = np.triu_indices(classes, 1)
        losers = np.where(offsets > 0, earlier, later)
        certain = (slopes == 0) & (np.abs(offsets) == -IMPOSSIBLE)
        possible = np.setdiff1d(np.arange(classes), losers[certain])
        if len(possible) < 2:  # only a file from elsewhere can say so
            possible = np.arange(classes)
        among = np.ascontiguousarray(log_odds[:, pairs_among(possible, classes)])
        logs = np.full((len(log_odds), classes), IMPOSSIBLE)
        logs[:, possible] = _core.couple_pairs(among, len(possible), run)
        return logs

    def predictions(self, decisions: Floats) -> NDArray[Any]:
        if self.link == Link.VALUE:
            return decisions
        if self.link == Link.OUTLIER:
            return np.where(decisions > 0, 1, -1)
        scored = decisions.shape[1] if decisions.ndim == 2 else 2
        if scored != max(len(self.classes), 2):  # a peer's file may have one class
            raise ValueError(f"The model scores {scored} classes, but names {len(self.classes)}.")
        return np.asarray(self.classes.take(winners(decisions)))

    def log_probabilities(self, decisions: Floats) -> Floats:
        """A column per class; finite for extreme scores too."""
        if decisions.ndim == 1:
            return _log_sigmoid(np.column_stack([-decisions, decisions]))
        if self.link == Link.PAIRS:
            return decisions
        logs = _log_sigmoid(decisions) if self.link == Link.LOGISTIC_EACH else decisions
        logs = logs - logs.max(axis=1, keepdims=True)
        return np.asarray(logs - np.log(np.exp(logs).sum(axis=1, keepdims=True)))

    def probabilities(self, decisions: Floats) -> Floats:
        if decisions.ndim == 1:
            with np.errstate(over="ignore"):
                return np.asarray(1 / (1 + np.exp(np.column_stack([decisions, -decisions]))))
        if self.link != Link.SOFTMAX:
            return np.asarray(np.exp(self.log_probabilities(decisions)))
        shares = np.exp(decisions - decisions.max(axis=1, keepdims=True))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def inlier_probabilities(self, decisions: Floats) -> Floats:
        """LIBSVM's P(normal): the share of the density marks that a score reaches."""
        reached = np.searchsorted(self.calibration, decisions, side="right")
        return np.asarray(np.clip(reached / len(self.calibration), 0.001, 0.999))


def winners(decisions: Floats) -> Integers:
    """Each row's predicted class, as a position."""
    best = decisions.argmax(axis=1) if decisions.ndim == 2 else (decisions > 0).view(np.uint8)
    return np.asarray(best)


def _log_sigmoid(scores: Floats) -> Floats:
    return np.asarray(np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores))))
