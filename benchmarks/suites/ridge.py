"""The suite of kernel ridge regression."""

from ..datasets import libsvm_file
from ..frames import as_arrays, generated_table
from ..spec import Case, Comparison, Loader, Suite

ALPHAS = (1.0, 0.1, 0.01)


def _cases(
    name: str, load: Loader, features: int, alphas: tuple[float, ...] = ALPHAS
) -> list[Case]:
    return [
        Case(
            f"{name}-{kernel}-{alpha:g}",
            load,
            {"model": "ridge", "kernel": kernel, "gamma": 1 / features, "alpha": alpha},
        )
        for kernel in ("rbf", "laplacian")
        for alpha in alphas
    ]


def _friedman(rows: int) -> Loader:
    return as_arrays(generated_table(rows, regression=True))


def _at_size(rows: int) -> list[Case]:
    return [
        *_cases(f"cadata-{rows}", libsvm_file("cadata", "std", rows=rows, regression=True), 8),
        *_cases(f"friedman-{rows}", _friedman(rows), 20),
    ]


SUITES = {
    "ridge": Suite(
        "`KernelRidge` against scikit-learn's, in float64 and at the default tolerance. The "
        "columns and the target are standardised. Difference is the largest between the two "
        "libraries' predictions for a test row.",
        ("fastklr", "sklearn"),
        (*_at_size(12_000), *_at_size(2000)),
        tuple(_cases("friedman-300", _friedman(300), 20, alphas=(0.1,))),
        (
            Comparison("Fit", ("sklearn",)),
            Comparison("Batch", ("sklearn",), metric="predict_s"),
        ),
        compares_predictions=True,
    )
}
