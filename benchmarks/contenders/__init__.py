"""The contenders. To add one, write an ``Adapter`` and enter it in ``CONTENDERS``."""

import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from ..spec import Params
from .base import Adapter
from .boosting import (
    CalendarCatboost,
    Catboost,
    Lightgbm,
    TfidfLogistic,
    TunedCatboost,
    TunedLightgbm,
)
from .estimators import (
    Fastklr,
    GaussianProcess,
    NumpyNewton,
    NystroemLogistic,
    Onedal,
    OnedalFloat32,
    Sklearn,
)
from .native import Liblinear, Libsvm, LinearYardstick
from .programs import Import, Programs, Reader, TableProgram, find_program
from .searches import (
    CalibratedSvc,
    FastklrGrid,
    PeerGrid,
    TunedBoosting,
    TunedLibsvm,
    TunedNystroem,
)

_TABLE_SCRIPT = str(Path(__file__).resolve().with_name("table_script.py"))


@dataclass(frozen=True)
class Contender:
    """An adapter, the package that it needs, and what it adds to each case."""

    adapter: type[Adapter]
    module: str | None  # None for programs, whose package is not Python's
    package: str
    params: Params = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)

    def missing(self) -> str | None:
        """Name what must be installed first, if anything, without importing it."""
        if self.module is None:
            program = self.params["prefix"] + "train"
            return None if find_program(program) else f"the program {program} of {self.package}"
        return None if find_spec(self.module) else f"the package {self.package}"


def is_own(name: str) -> bool:
    """Tell fastklr's contenders from its peers."""
    return name.startswith("fastklr")


def _fastklr(adapter: type[Adapter], **params: object) -> Contender:
    return Contender(adapter, "fastklr", "fastklr", params)


def _sklearn(adapter: type[Adapter], **params: object) -> Contender:
    return Contender(adapter, "sklearn", "scikit-learn", params)


CONTENDERS = {
    "fastklr": _fastklr(Fastklr),
    "fastklr-avx2": Contender(Fastklr, "fastklr", "fastklr", environment={"FASTKLR_SIMD": "avx2"}),
    "fastklr-1-thread": _fastklr(Fastklr, n_jobs=1),
    "fastklr-platt": _fastklr(Fastklr, probability=True),
    "libsvm": Contender(Libsvm, "libsvm", "libsvm-official"),
    "libsvm-platt": Contender(Libsvm, "libsvm", "libsvm-official", {"probability": True}),
    "sklearn": _sklearn(Sklearn),
    "onedal-f32": Contender(OnedalFloat32, "sklearnex", "scikit-learn-intelex"),
    "onedal-f32-200mb": Contender(
        OnedalFloat32, "sklearnex", "scikit-learn-intelex", {"cache_size": 200}
    ),
    "onedal-f64": Contender(Onedal, "sklearnex", "scikit-learn-intelex"),
    "liblinear": Contender(LinearYardstick, "liblinear", "liblinear-official"),
    "numpy": Contender(NumpyNewton, "numpy", "numpy"),
    "gp": _sklearn(GaussianProcess),
    "nystroem": _sklearn(NystroemLogistic, solver="newton-cg"),
    "nystroem-lbfgs": _sklearn(NystroemLogistic, solver="lbfgs"),
    # Linear models
    "fastklr-optimum": _fastklr(Fastklr, tol=1e-6),
    **{
        f"liblinear-{form}": Contender(Liblinear, "liblinear", "liblinear-official", {"form": form})
        for form in ("primal", "dual")
    },
    **{
        f"sklearn-{solver}": _sklearn(Sklearn, solver=solver, max_iter=10_000)
        for solver in ("lbfgs", "newton-cg", "newton-cholesky")
    },
    # Searches
    "fastklr-grid": _fastklr(FastklrGrid),
    "fastklr-svc-cv": _fastklr(Fastklr, model="svc_cv", probability=True),
    "peer-grid": _sklearn(PeerGrid),
    "libsvm-tuned": Contender(TunedLibsvm, "libsvm", "libsvm-official"),
    "calibrated-svc": _sklearn(CalibratedSvc),
    "nystroem-tuned": _sklearn(TunedNystroem),
    "boosting": _sklearn(TunedBoosting),
    # Programs and files
    "fastklr-svm": _fastklr(Programs, prefix="fastklr-svm-"),
    "fastklr-linear": _fastklr(Programs, prefix="fastklr-linear-"),
    "fastklr-command": _fastklr(TableProgram, command=["fastklr"]),
    "fastklr-reader": _fastklr(Reader, module="fastklr", function="load_svmlight"),
    "fastklr-import": _fastklr(Import, module="fastklr"),
    "libsvm-tools": Contender(Programs, None, "libsvm-tools", {"prefix": "svm-"}),
    "liblinear-tools": Contender(Programs, None, "liblinear-tools", {"prefix": "liblinear-"}),
    "pandas-script": Contender(
        TableProgram, "pandas", "pandas", {"command": [sys.executable, "-P", _TABLE_SCRIPT]}
    ),
    "sklearn-reader": _sklearn(Reader, module="sklearn.datasets", function="load_svmlight_file"),
    "sklearn-import": _sklearn(Import, module="sklearn.svm"),
    "numpy-import": Contender(Import, "numpy", "numpy", {"module": "numpy"}),
    # Tables
    "catboost": Contender(Catboost, "catboost", "catboost"),
    "catboost-tuned": Contender(TunedCatboost, "catboost", "catboost"),
    "catboost-calendar": Contender(CalendarCatboost, "catboost", "catboost"),
    "lightgbm": Contender(Lightgbm, "lightgbm", "lightgbm"),
    "lightgbm-tuned": Contender(TunedLightgbm, "lightgbm", "lightgbm"),
    "tfidf-logistic": _sklearn(TfidfLogistic),
}
