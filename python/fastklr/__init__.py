"""Fast, exact kernel logistic regression and support vector machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastklr._build_info import build_info

if TYPE_CHECKING:
    from fastklr._klr import KernelLogisticRegression, LongFitWarning
    from fastklr._svc import SVC

__version__ = "0.1.0"
__all__ = ["SVC", "KernelLogisticRegression", "LongFitWarning", "build_info"]

# Estimators load on first use, so that fitted models and commands need not import scikit-learn.
_MODULES = {"KernelLogisticRegression": "_klr", "LongFitWarning": "_klr", "SVC": "_svc"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fastklr' has no attribute {name!r}")
    return getattr(import_module(f"fastklr.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
