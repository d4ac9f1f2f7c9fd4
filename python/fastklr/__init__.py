"""Fast, exact kernel logistic regression and support vector machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastklr import _affinity  # noqa: F401  (it records the cores before another import pins them)
from fastklr._build_info import build_info

if TYPE_CHECKING:
    from fastklr._estimators.klr import KernelLogisticRegression
    from fastklr._estimators.linear_svm import LinearSVC, LinearSVR
    from fastklr._estimators.logistic import LogisticRegression
    from fastklr._estimators.nu_svc import NuSVC
    from fastklr._estimators.one_class import OneClassSVM
    from fastklr._estimators.perceptron import Perceptron
    from fastklr._estimators.ridge import KernelRidge
    from fastklr._estimators.svc import SVC
    from fastklr._estimators.svr import SVR, NuSVR
    from fastklr._files.storage import load, save
    from fastklr._files.svmlight import load_svmlight
    from fastklr._fitting.estimate import LongFitWarning
    from fastklr._tables.estimators import TableClassifier, TableRegressor
    from fastklr._tuning.kernel_estimators import SVCCV, KernelLogisticRegressionCV
    from fastklr._tuning.linear_estimators import LinearSVCCV, LogisticRegressionCV
    from fastklr._tuning.regression_estimators import SVRCV, KernelRidgeCV

__version__ = "0.4.0"
__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "KernelLogisticRegression",
    "KernelLogisticRegressionCV",
    "KernelRidge",
    "KernelRidgeCV",
    "LinearSVC",
    "LinearSVCCV",
    "LinearSVR",
    "LogisticRegression",
    "LogisticRegressionCV",
    "LongFitWarning",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Perceptron",
    "TableClassifier",
    "TableRegressor",
    "build_info",
    "load",
    "load_svmlight",
    "save",
]

# Names load on first use, so that the commands need not import scikit-learn.
_MODULES = {
    "KernelLogisticRegression": "_estimators.klr",
    "KernelRidge": "_estimators.ridge",
    "LinearSVC": "_estimators.linear_svm",
    "LinearSVR": "_estimators.linear_svm",
    "LogisticRegression": "_estimators.logistic",
    "NuSVC": "_estimators.nu_svc",
    "OneClassSVM": "_estimators.one_class",
    "Perceptron": "_estimators.perceptron",
    "SVC": "_estimators.svc",
    "SVR": "_estimators.svr",
    "NuSVR": "_estimators.svr",
    "load": "_files.storage",
    "save": "_files.storage",
    "load_svmlight": "_files.svmlight",
    "LongFitWarning": "_fitting.estimate",
    "KernelLogisticRegressionCV": "_tuning.kernel_estimators",
    "SVCCV": "_tuning.kernel_estimators",
    "KernelRidgeCV": "_tuning.regression_estimators",
    "SVRCV": "_tuning.regression_estimators",
    "TableClassifier": "_tables.estimators",
    "TableRegressor": "_tables.estimators",
    "LinearSVCCV": "_tuning.linear_estimators",
    "LogisticRegressionCV": "_tuning.linear_estimators",
}


def __getattr__(name: str) -> Any:
    if name in ("dask", "plot"):
        return import_module(f"fastklr.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'fastklr' has no attribute {name!r}")
    return getattr(import_module(f"fastklr.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
