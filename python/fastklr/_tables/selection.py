"""Learning a table's kernel, choosing among kernels and values of C, and fitting the winner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

from fastklr._arrays import Rows
from fastklr._fitting.dataset import Split
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import KernelChoice
from fastklr._fitting.limits import Limits, portion, within_share
from fastklr._fitting.metric import Metric as KernelMetric
from fastklr._fitting.newton import NewtonForm
from fastklr._tables.design import Design
from fastklr._tables.encoding import Feature
from fastklr._tuning.family import Family, Point, Scales
from fastklr._tuning.foldwise import FoldwiseFamily
from fastklr._tuning.kernel_families import KlrFamily
from fastklr._tuning.metrics import Metric
from fastklr._tuning.regression_families import RidgeFamily
from fastklr._tuning.scoreboard import Scoreboard

_TUNED_ROWS = 8000
"""Of a larger training part. The best C stands for a noise level, which more rows do not change."""
_TUNING_TOLERANCE = 1e-3
"""It moves a score by under 0.1%; ten times as much changed the choice on some public tables."""

# Gains are shares of the loss. On 34 public tables, finer steps gained under 0.3%.
_C_STEP, _GAMMA_STEP = 3.0, 2.0
_SMALL_GAIN = 0.005
_DECISIVE_GAIN = 0.04
"""A kernel that is this far behind after three values of C does not catch up."""
_RBF_MARGIN = 0.01
"""RBF must win by this. The Laplacian kernel does less harm at outliers, which folds may lack."""
_MOST_STEPS = 8


@dataclass(frozen=True, eq=False)
class Selection:
    kernel: str
    features: list[Feature]
    X: Rows
    parameters: dict[str, Any]
    """C or alpha, and gamma."""
    fit: Fit
    board: Scoreboard
    """It has the winner's scores, from fits on whole training parts."""
    best: Point


class _Candidate(NamedTuple):
    """One kernel, with what was learned for it."""

    kernel: str
    metrics: list[KernelMetric]
    """By split."""
    families: list[Family]
    """Likewise, in the final model's form."""
    board: Scoreboard
    first: Point


def select(
    design: Design,
    splits: list[Split],
    kernels: Sequence[str],
    form: NewtonForm,
    metrics: list[Metric],
    limits: Limits,
) -> Selection:
    """The first of the metrics decides. Of two kernels, the Laplacian comes first."""
    data = design.data
    family = (RidgeFamily if data.is_regression else KlrFamily)(KernelChoice("", 1, 3, 0), form)
    largest = max((len(split.train) for split in splits), default=0)
    tuned = splits
    if largest > _TUNED_ROWS:
        tuned = [design.shuffle.with_thinned_parts(split, _TUNED_ROWS) for split in splits]
    # On a large table the fits on all rows take nearly all the time.
    share = 0.8 * min(_TUNED_ROWS / max(largest, 1), 1.0)
    tuning = replace(
        within_share(limits, share), tolerance=max(limits.tolerance, _TUNING_TOLERANCE)
    )
    candidates = [
        _candidate(design, kernel, family, splits, tuned, metrics, _part(tuning, n, len(kernels)))
        for n, kernel in enumerate(kernels)
    ]
    winner, best = _race(candidates, portion(tuning, 0.6, 1))

    board = winner.board
    if tuned is not splits:  # a fit on a sample would understate the score
        whole = replace(cast(FoldwiseFamily, board.family), by_split=winner.families)
        board = Scoreboard(whole, data, splits, metrics)
        rough = within_share(portion(limits, share, 1), 0.5)
        board.score([best], replace(rough, tolerance=tuning.tolerance))
        if board.best() is None:
            winner.board.is_complete, board = board.is_complete, winner.board
        share = (1 + share) / 2
    features, X, gammas = design.warped(KernelMetric.mean(winner.metrics), winner.kernel)
    final = winner.families[0].with_gammas(gammas)
    fit = final.fit(replace(data, X=X), best, portion(limits, share, 1))
    return Selection(winner.kernel, features, X, final.parameters(best), fit, board, best)


def _part(tuning: Limits, number: int, count: int) -> Limits:
    return portion(tuning, 0.6 * number / count, 0.6 * (number + 1) / count)


def _candidate(
    design: Design,
    kernel: str,
    family: KlrFamily,
    splits: list[Split],
    tuned: list[Split],
    metrics: list[Metric],
    limits: Limits,
) -> _Candidate:
    """Learn the kernel from each training part, and score the C that the learner suggests."""
    parts = [split.train for split in splits] or [design.shuffle.order]
    learned = design.learn(kernel, parts, portion(limits, 0, 0.5))
    family = replace(family, choice=family.choice._replace(function=kernel))
    # On the few rows of the tuning, the exact model is the quicker, and the best C is the same.
    exact = replace(family, form=replace(family.form, n_components=None))
    _, matrices, gammas = zip(*(design.warped(metric, kernel) for metric in learned), strict=True)
    families: list[Family] = list(map(family.with_gammas, gammas))
    by_split = families if tuned is splits else list(map(exact.with_gammas, gammas))
    foldwise = FoldwiseFamily(family, list(by_split), Scales([], []), list(matrices))
    board = Scoreboard(foldwise, design.data, tuned, metrics)
    C = 1 / (KernelMetric.mean(learned).noise * family.curvature)
    first = Point(float(f"{C:.2g}"), 1.0)
    board.score([_moved(first, steps) for steps in (-1, 0, 1)], portion(limits, 0.5, 1))
    return _Candidate(kernel, learned, families, board, first)


def _race(candidates: list[_Candidate], limits: Limits) -> tuple[_Candidate, Point]:
    """Tune C for the kernels that could still win, and the factor on gamma for the best one."""
    scored = [each for each in candidates if each.board.best() is not None]
    if not scored:
        for error in candidates[0].board.errors[:1]:
            raise error
        return candidates[0], candidates[0].first
    for each in sorted(scored, key=_score, reverse=True):
        if _gain(max(map(_score, scored)), _score(each)) < _DECISIVE_GAIN:
            _descend(each.board, 1, 1.0, portion(limits, 0, 0.3))
    winner = scored[0]
    for other in scored[1:]:
        winner = other if _gain(_score(other), _score(winner)) > _RBF_MARGIN else winner
    # With a wide kernel, only the product of C and gamma matters. So they move in step.
    before = _score(winner)
    _descend(winner.board, 0, _GAMMA_STEP, portion(limits, 0.3, 0.8))
    if _gain(_score(winner), before) > 3 * _SMALL_GAIN:
        _descend(winner.board, 1, 1.0, portion(limits, 0.8, 1))
    if winner.board.is_at_chance(_best(winner.board)):
        best = _best(winner.board)
        far = [Point(winner.first.C * _C_STEP, 4.0**power) for power in range(1, 7)]
        winner.board.score(far, portion(limits, 1, 1))
        if _best(winner.board) != best:
            _descend(winner.board, 1, 1.0, portion(limits, 1, 1))
    return winner, _best(winner.board)


def _descend(board: Scoreboard, steps: int, factor: float, limits: Limits) -> None:
    """Walk from the best point, forwards or else backwards, while that gains."""
    start = _best(board)
    for sign in (1, -1):
        for _ in range(_MOST_STEPS):
            here = _best(board)
            ahead = _moved(here, sign * steps, factor**sign)
            behind = _moved(here, -sign * steps, factor**-sign)
            if not board.is_complete or ahead in board.cells or _is_flat(board, behind, here):
                break
            board.score([ahead], limits)
        if _best(board) != start:
            return


def _is_flat(board: Scoreboard, behind: Point, here: Point) -> bool:
    return behind in board.cells and _gain(board.mean(here), board.mean(behind)) < _SMALL_GAIN


def _moved(point: Point, steps: int, factor: float = 1.0) -> Point:
    """Rounding makes a point the same by whichever way it is reached."""
    C = point.C * _C_STEP**steps / factor
    return Point(float(f"{C:.10g}"), float(point.setting or 1) * factor)


def _best(board: Scoreboard) -> Point:
    best = board.best()
    assert best is not None
    return best


def _score(candidate: _Candidate) -> float:
    return candidate.board.mean(_best(candidate.board))


def _gain(better: float, worse: float) -> float:
    """As a share of the way to a perfect score, which is 0 for a negated loss and 1 for others."""
    return (better - worse) / (abs(worse if better <= 0 else 1 - worse) or 1)
