"""Data files, a model of each kind, and the peers' programs and ours, for the tests of files."""

import contextlib
import io
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import fastklr
from tests.helpers import blobs, text
from tests.tables import orders

FIXTURES = Path(__file__).parent / "fixtures"
METHODS = ("predict", "decision_function", "predict_proba")


def write_data(path, X, y, first_index=1):
    lines = (
        " ".join([f"{label:.17g}", *(f"{j}:{x:.17g}" for j, x in enumerate(row, first_index) if x)])
        for row, label in zip(X, y, strict=True)
    )
    Path(path).write_text("\n".join(lines) + "\n")
    return path


def labelled(labels, rows=120, seed=0):
    """Rows with some zeros, whose classes first appear in the order of `labels`."""
    X, y = blobs(rows, 5, len(labels), distance=2.5, seed=seed)
    X[np.abs(X) < 0.3] = 0
    appearance = np.argsort(np.argsort(np.unique(y, return_index=True)[1]))
    return X.round(4), np.array(labels)[appearance[y]]


def valued(rows=120):
    X, _ = labelled([0, 1], rows)
    return X, (np.sin(X[:, 0]) + X[:, 1] + 0.3 * X[:, 2] * X[:, 3] + 2).round(4)


def ours(name, *words):
    """Run a drop-in command in this process, and return what it prints."""
    main = import_module(f"fastklr._drop_in.{name.replace('-', '_')}").main
    output = io.TextIOWrapper(io.BytesIO())
    with contextlib.redirect_stdout(output):
        status = main([str(word) for word in words])
    assert status == 0
    return output.buffer.getvalue().decode()


def theirs(name, *words):
    """Run the peer of a drop-in command, under Debian's name for it, or skip the test."""
    program = name.replace("linear", "liblinear")
    if sys.platform != "linux":
        pytest.skip("the peers' folds come from the C library, and ours are those of Linux")
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    words = [program, *map(str, words)]
    return subprocess.run(words, capture_output=True, text=True, check=True, timeout=60).stdout


def predicted(run, family, data, model, probability=False):
    """The output file as an array, with the probabilities in the order of the sorted labels."""
    output = Path(model).with_suffix(".out")
    run(f"{family}-predict", "-b", int(probability), data, model, output)
    if not probability:
        return np.loadtxt(output)
    labels = np.array(output.read_text().split("\n")[0].split()[1:], int)
    return np.loadtxt(output, skiprows=1)[:, [0, *(np.argsort(labels) + 1)]]


def kinds_of_model():
    """By name: an unfitted estimator, with its training rows and targets."""
    X, two = blobs(24, 3)
    many = np.array(["b", "a", "ç"])[np.arange(24) % 3]
    words, topics = text(24, 60, classes=3)
    values = X[:, 0] - X[:, 1] ** 2
    search = {"Cs": [0.5, 2], "cv": 2}
    table, quick = orders(), {"cv": 2, "kernel": "laplacian", "n_components": 12}
    columns = table.iloc[:, :-2]
    kinds = {
        "klr": ("KernelLogisticRegression", {"kernel": "laplacian"}, X, two),
        "klr-nystrom": ("KernelLogisticRegression", {"n_components": 6}, X, many),
        "klr-cv": ("KernelLogisticRegressionCV", search | {"gammas": [0.3]}, X, two),
        "svc-platt": ("SVC", {"probability": True, "class_weight": {"a": 2.0}}, X, many),
        "svc-sparse": ("SVC", {"kernel": "poly", "degree": 2}, words, topics),
        "svc-linear": ("SVC", {"kernel": "linear"}, words, topics),
        "svc-precomputed": ("SVC", {"kernel": "precomputed"}, X @ X.T, two),
        "svc-hard": ("SVC", {"C": np.inf, "gamma": 2.0}, X.astype(np.float32), two == 1),
        "svc-cv": ("SVCCV", search | {"gammas": [0.3]}, X, many),
        "nu-svc": ("NuSVC", {}, X, two),
        "svr": ("SVR", {"kernel": "sigmoid", "gamma": 0.05}, X, values),
        "nu-svr": ("NuSVR", {"kernel": "linear"}, X, values),
        "one-class": ("OneClassSVM", {}, X, None),
        "logistic": ("LogisticRegression", {}, X, many),
        "logistic-cv": ("LogisticRegressionCV", search, X, two),
        "linear-svc": ("LinearSVC", {}, words, topics),
        "linear-svc-cv": ("LinearSVCCV", search, X, two),
        "linear-svr": ("LinearSVR", {}, X, values),
        "perceptron": ("Perceptron", {}, X, X[:, 0] > np.median(X[:, 0])),
        "klr-gammas": ("KernelLogisticRegression", {"gamma": [0.5, 0.0, 2.0]}, X, two),
        "ridge": ("KernelRidge", {"kernel": "rbf", "fit_intercept": True}, X, values),
        "ridge-targets": ("KernelRidge", {}, X, np.column_stack([values, X[:, 2]])),
        "ridge-cv": ("KernelRidgeCV", {"alphas": [0.5, 2], "gammas": [0.3], "cv": 2}, X, values),
        "svr-cv": ("SVRCV", search | {"gammas": [0.3]}, X, values),
        "table-classifier": ("TableClassifier", quick, columns, table["late"]),
        "table-regressor": ("TableRegressor", quick, columns, table["price"]),
    }
    return {
        kind: (lambda name=name, options=options: getattr(fastklr, name)(**options), rows, y)
        for kind, (name, options, rows, y) in kinds.items()
    }


def outputs(model, X):
    return {method: getattr(model, method)(X) for method in METHODS if hasattr(model, method)}
