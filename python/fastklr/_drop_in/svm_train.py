"""fastklr-svm-train, which stands in for LIBSVM's svm-train."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from fastklr._arrays import Floats, Integers, Rows
from fastklr._drop_in import command
from fastklr._drop_in.command import (
    Arguments,
    Command,
    Option,
    integer,
    number,
    one_of,
    used_with,
    warn,
)
from fastklr._drop_in.precomputed import training_kernel
from fastklr._drop_in.training import Labels, Validation, model_path, warn_if_stopped
from fastklr._files import libsvm
from fastklr._files.model_file import write_model
from fastklr._files.numbering import FeatureCount
from fastklr._files.pairs import move_pairs
from fastklr._files.saved import SavedModel
from fastklr._files.sparse_text import read_rows
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import KernelChoice, set_up_kernel
from fastklr._fitting.limits import Limits
from fastklr._fitting.one_class import fit_one_class
from fastklr._fitting.svc import fit_nu_svc, fit_svc
from fastklr._fitting.svr import fit_nu_svr, fit_svr
from fastklr._models.expansion import KernelExpansion
from fastklr._models.kernels import Kernel
from fastklr._models.model import Model
from fastklr._resources import thread_count

_C_SVC, _NU_SVC, _ONE_CLASS, _EPSILON_SVR, _NU_SVR = range(5)
_OPTIONS = {
    "s": Option("0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR", 0, one_of(range(5))),
    "t": Option("0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed", 2, one_of(range(5))),
    "d": Option(
        "the kernel's degree", 3, integer("a whole number from 0", range(2**31)), used_with("t", 1)
    ),
    "g": Option(
        "the kernel's gamma; 0 is 1 / the largest index",
        0,
        command.NOT_NEGATIVE,
        used_with("t", 1, 2, 3),
    ),
    "r": Option("the kernel's coef0", 0, number(), used_with("t", 1, 3)),
    "c": Option("C, for -s 0, 3 and 4", 1, command.POSITIVE, used_with("s", 0, 3, 4)),
    "n": Option("nu, for -s 1, 2 and 4", 0.5, command.SHARE, used_with("s", 1, 2, 4)),
    "p": Option("the tube's half-width, for -s 3", 0.1, command.NOT_NEGATIVE, used_with("s", 3)),
    "m": Option("megabytes of kernel values to cache", 100, command.POSITIVE),
    "e": Option("the largest KKT violation to accept", 0.001, command.POSITIVE),
    "h": Option("shrinking; accepted, and without effect", 1, command.SWITCH),
    "b": Option("1 fits probabilities too", 0, command.SWITCH),
    "w": command.CLASS_WEIGHT._replace(is_used=used_with("s", 0)),
    "v": command.FOLDS,
    "q": command.QUIET,
}


def main(words: Sequence[str] | None = None) -> int:
    return Command("fastklr-svm-train", "training_file [model_file]", _OPTIONS, _train).run(words)


def _train(arguments: Arguments) -> None:
    options, kind = arguments.options, arguments.options["s"]
    path = None if options["v"] else model_path(arguments.files)
    rows, values = read_rows(arguments.files[0])
    is_classifier = kind in (_C_SVC, _NU_SVC)
    weights = options["w"] if kind == _C_SVC else []
    labels = Labels.of_classes(values, weights) if is_classifier else Labels.of_values(values)
    name = list(libsvm.KERNELS.values())[options["t"]]
    gamma = options["g"] or 1 / max(rows.shape[1] - 1, 1)
    kernel = Kernel(name, gamma, options["d"], float(options["r"]))
    X: Rows = replace(rows, shape=(len(values), max(rows.shape[1], 1)))
    if name == "precomputed":
        X, serials = training_kernel(rows)

    def train(weights: Floats) -> Model:
        if (label := labels.only_class(weights)) is not None:
            return libsvm.constant_model(label, kernel, X.shape[1])
        fit = _fit(X, labels, weights, kernel, options)
        warn_if_stopped(fit)
        if not options["q"]:
            _report(fit, labels.order_in(fit.model), kind)
        return fit.model

    if path is None:
        validation = Validation(X, labels, options["v"], stratified=is_classifier)
        predictions = validation.predictions(lambda _, weights: train(weights), options["b"] == 1)
        validation.report(predictions, kind in (_EPSILON_SVR, _NU_SVR))
        return
    model = train(np.ones(len(values)))
    if options["b"] and kind == _ONE_CLASS and not model.calibration.size:
        warn("probabilities need 5 training rows on each side of the boundary; the model has none")
    if name == "precomputed":
        function = cast(KernelExpansion, model.function)
        function.support = serials[function.support] - 1
    attributes = {"n_features_in_": FeatureCount(X.shape[1], 0), "_label_order_": labels.listed}
    estimator = list(libsvm.TYPES.values())[kind]
    write_model(SavedModel(estimator, model, {}, attributes), path, "libsvm", in_place=True)


def _fit(X: Rows, labels: Labels, weights: Floats, kernel: Kernel, options: dict[str, Any]) -> Fit:
    kind, C, nu, probability = options["s"], options["c"], options["n"], options["b"] == 1
    limits = Limits(
        tolerance=options["e"],
        threads=thread_count(None),
        max_steps=max(10**7, 200 * len(weights)),
        cache_size=options["m"],
    )
    choice = KernelChoice(kernel.function, kernel.gamma, kernel.degree, kernel.coef0)
    problem = set_up_kernel(
        X, labels.targets(weights), choice, threads=limits.threads, may_centre=kind != _ONE_CLASS
    )
    if kind == _C_SVC:
        return fit_svc(problem, C, probability, limits, platt_weighs_classes=False)
    if kind == _NU_SVC:
        return fit_nu_svc(problem, nu, probability, limits)
    if kind == _ONE_CLASS:
        return fit_one_class(problem, nu, probability, limits)
    if kind == _EPSILON_SVR:
        return fit_svr(problem, C, options["p"], probability, limits)
    return fit_nu_svr(problem, C, nu, probability, limits)


def _report(fit: Fit, order: Integers, kind: int) -> None:
    """Print LIBSVM's lines for each subproblem, with the classes in this `order`."""
    found = fit.attributes["_subproblems_"]
    numbers, signs = move_pairs(order if len(order) else np.arange(2))
    extra = {_NU_SVC: "C", _NU_SVR: "epsilon"}.get(kind)
    lines = []
    for i, sign in zip(numbers, signs, strict=True):
        lines.append(f"optimization finished, #iter = {found['iterations'][i]}")
        if extra:
            lines.append(f"{extra} = {found[extra][i]:f}")
        lines.append(f"obj = {found['objective'][i]:f}, rho = {sign * found['rho'][i]:f}")
        lines.append(f"nSV = {found['support'][i]}, nBSV = {found['bounded'][i]}")
    if len(order):
        lines.append(f"Total nSV = {len(cast(KernelExpansion, fit.model.function).support)}")
    print("\n".join(lines))
