"""The contenders. To add one, write an ``Adapter`` and enter it in ``CONTENDERS``."""

from dataclasses import dataclass, field
from importlib.util import find_spec

from ..spec import Params
from .base import Adapter
from .estimators import (
    Fastklr,
    GaussianProcess,
    NumpyNewton,
    NystroemLogistic,
    Onedal,
    OnedalFloat32,
    Sklearn,
)
from .native import Liblinear, Libsvm


@dataclass(frozen=True)
class Contender:
    """An adapter, the package that it needs, and what it adds to each case."""

    adapter: type[Adapter]
    module: str
    package: str
    params: Params = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)

    def installed(self) -> bool:
        """Tell whether the library is there, without importing it."""
        return find_spec(self.module) is not None


CONTENDERS = {
    "fastklr": Contender(Fastklr, "fastklr", "fastklr"),
    "fastklr-avx2": Contender(Fastklr, "fastklr", "fastklr", environment={"FASTKLR_SIMD": "avx2"}),
    "fastklr-1-thread": Contender(Fastklr, "fastklr", "fastklr", {"n_jobs": 1}),
    "fastklr-platt": Contender(Fastklr, "fastklr", "fastklr", {"probability": True}),
    "libsvm": Contender(Libsvm, "libsvm", "libsvm-official"),
    "libsvm-platt": Contender(Libsvm, "libsvm", "libsvm-official", {"probability": True}),
    "sklearn": Contender(Sklearn, "sklearn", "scikit-learn"),
    "onedal-f32": Contender(OnedalFloat32, "sklearnex", "scikit-learn-intelex"),
    "onedal-f32-200mb": Contender(
        OnedalFloat32, "sklearnex", "scikit-learn-intelex", {"cache_size": 200}
    ),
    "onedal-f64": Contender(Onedal, "sklearnex", "scikit-learn-intelex"),
    "liblinear": Contender(Liblinear, "liblinear", "liblinear-official"),
    "numpy": Contender(NumpyNewton, "numpy", "numpy"),
    "gp": Contender(GaussianProcess, "sklearn", "scikit-learn"),
    "nystroem": Contender(NystroemLogistic, "sklearn", "scikit-learn", {"solver": "newton-cg"}),
    "nystroem-lbfgs": Contender(NystroemLogistic, "sklearn", "scikit-learn", {"solver": "lbfgs"}),
}
