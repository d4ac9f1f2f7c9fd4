"""Checks of estimator parameters: one rule per name, shared by all estimators."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastklr._models.kernels import GAMMA_RULES, KERNEL_NAMES

Rule = tuple[Callable[[Any], bool], str]


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _word(value: Any, *choices: str) -> bool:
    return isinstance(value, str) and value in choices


def is_unset(value: Any) -> bool:
    """Whether it is a word that scikit-learn gives a parameter whose default or name is to go."""
    return _word(value, "deprecated", "warn")


def is_gamma_per_feature(value: Any) -> bool:
    """Whether it is "learned", or a list of finite numbers that are not negative."""
    if _word(value, "learned"):
        return True
    values = np.asarray(value, object) if isinstance(value, list | tuple) else np.asarray(value)
    if values.ndim != 1 or not (values.dtype.kind in "iuf" or all(map(is_number, values))):
        return False
    return bool(((values >= 0) & (values < math.inf)).all())


def is_gamma(value: Any) -> bool:
    return _word(value, *GAMMA_RULES) or (is_number(value) and 0 <= value < math.inf)


_FLAG: Rule = (_flag, "True or False")
_NOT_NEGATIVE: Rule = (lambda v: is_number(v) and 0 <= v < math.inf, "a finite number from 0")
_POSITIVE: Rule = (lambda v: is_number(v) and 0 < v < math.inf, "a positive, finite number")
_SOLVERS = (
    "auto",
    "lbfgs",
    "liblinear",
    "newton-cd",
    "newton-cd-gram",
    "newton-cg",
    "newton-cholesky",
    "sag",
    "saga",
)

_RULES: dict[str, Rule] = {
    "C": (lambda v: is_number(v) and v > 0, "a positive number"),
    "kernel": (
        lambda v: callable(v) or _word(v, *KERNEL_NAMES),
        f"one of {', '.join(map(repr, KERNEL_NAMES))}, or a callable",
    ),
    "gamma": (
        lambda v: is_gamma(v) or is_gamma_per_feature(v),
        "'scale', 'auto', 'variance', 'learned', a finite number from 0, or one for each feature",
    ),
    "degree": (lambda v: _integer(v) and 0 <= v < 2**31, "an integer that is not negative"),
    "coef0": (lambda v: is_number(v) and math.isfinite(v), "a finite number"),
    "tol": _NOT_NEGATIVE,
    "cache_size": (
        lambda v: _word(v, "auto") or (is_number(v) and v > 0),
        "'auto' or a positive number of megabytes",
    ),
    "class_weight": (
        lambda v: v is None or _word(v, "balanced") or isinstance(v, dict),
        "None, 'balanced' or a dict from class to weight",
    ),
    "max_iter": (
        lambda v: v is None or (_integer(v) and v >= -1),
        "a number of steps, or -1 or None for no limit",
    ),
    "max_time": (
        lambda v: v is None or (is_number(v) and v > 0),
        "None or a positive number of seconds",
    ),
    "n_jobs": (lambda v: v is None or (_integer(v) and v != 0), "None or an integer other than 0"),
    "n_components": (
        lambda v: v is None or (_integer(v) and v > 0),
        "None or a positive integer",
    ),
    "random_state": (
        lambda v: (
            v is None or isinstance(v, np.random.RandomState) or (_integer(v) and 0 <= v < 2**32)
        ),
        "None, an integer from 0 to 2**32 - 1, or a numpy.random.RandomState",
    ),
    "verbose": (lambda v: _flag(v) or (_integer(v) and v >= 0), "a bool or an integer from 0"),
    "decision_function_shape": (lambda v: _word(v, "ovr", "ovo"), "'ovr' or 'ovo'"),
    "nu": (lambda v: is_number(v) and 0 < v <= 1, "a number above 0 and at most 1"),
    "epsilon": _NOT_NEGATIVE,
    "break_ties": _FLAG,
    "refit": _FLAG,
    "l1_ratio": (lambda v: v is None or (is_number(v) and 0 <= v <= 1), "a number from 0 to 1"),
    "dual": (lambda v: _flag(v) or _word(v, "auto"), "True, False or 'auto'"),
    "intercept_scaling": _POSITIVE,
    "solver": (lambda v: _word(v, *_SOLVERS), f"one of {', '.join(map(repr, _SOLVERS))}"),
    "alpha": _NOT_NEGATIVE,
    "eta0": _POSITIVE,
    "validation_fraction": (lambda v: is_number(v) and 0 < v < 1, "a number between 0 and 1"),
    "n_iter_no_change": (lambda v: _integer(v) and 0 < v < 2**63, "a positive integer"),
    "early_stopping": _FLAG,
    "pocket": _FLAG,
    "shuffle": _FLAG,
    "fit_intercept": _FLAG,
    "probability": (lambda v: _flag(v) or _word(v, "deprecated"), "True or False"),
    "shrinking": _FLAG,
    "warm_start": _FLAG,
}


def check_parameters(owner: str, parameters: Mapping[str, Any]) -> None:
    """Raise a ValueError for the first parameter that breaks its rule."""
    for name, (is_valid, expected) in _RULES.items():
        if name in parameters and not is_valid(parameters[name]):
            raise refusal(owner, name, expected, parameters[name])


def require_choice(estimator: object, name: str, *choices: str | None) -> None:
    """For a parameter whose choices differ between estimators."""
    value = getattr(estimator, name)
    if not ((value is None or isinstance(value, str)) and value in choices):
        expected = f"one of {', '.join(map(repr, choices))}"
        raise refusal(type(estimator).__name__, name, expected, value)


def refusal(owner: str, name: str, expected: str, value: Any) -> ValueError:
    return ValueError(
        f"The {name!r} parameter of {owner} must be {expected}. Got {value!r} instead."
    )
