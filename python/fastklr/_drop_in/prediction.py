"""What the two prediction commands do."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastklr import _core
from fastklr._arrays import Csr, Floats, Rows
from fastklr._checks import require
from fastklr._drop_in.command import SWITCH, Arguments, Command, Option
from fastklr._drop_in.outcomes import accuracy, predict, regression_errors
from fastklr._drop_in.precomputed import kernel_columns
from fastklr._files.libsvm import collapse_linear_kernel
from fastklr._files.model_file import read_model
from fastklr._files.numbering import (
    FeatureCount,
    first_index_of,
    numbered_as_trained,
    renumber,
    uses_index_zero,
)
from fastklr._files.peer_text import integer_labels, label_order
from fastklr._files.saved import SavedModel
from fastklr._files.sparse_text import read_pieces, write_rows
from fastklr._files.streams import atomic_output, check_output
from fastklr._models.expansion import KernelExpansion
from fastklr._models.model import Link, Model
from fastklr._models.widths import match_widths
from fastklr._resources import thread_count

_OPTIONS = {
    "b": Option("1 writes probabilities too", 0, SWITCH),
    "q": Option("print no accuracy", False),
}


def prediction_command(name: str, accuracy_suffix: str) -> Command:
    def body(arguments: Arguments) -> None:
        options, (test, model, output) = arguments
        lines = _predict_file(test, model, output, options["b"] == 1, accuracy_suffix)
        if not options["q"]:
            print(*lines, sep="\n")

    return Command(name, "test_file model_file output_file", _OPTIONS, body)


def _predict_file(
    test: str, model_file: str, output: str, probability: bool, accuracy_suffix: str
) -> list[str]:
    """Return the lines to print."""
    check_output(output, test, model_file, in_place=True)
    saved = read_model(model_file, first_index=0)
    require(saved.preprocessing is None, f"{model_file} takes a table; use `fastklr predict`")
    model, order = saved.model, label_order(saved)
    labels = integer_labels(model.classes)[order]
    require(
        not probability or model.has_probabilities or model.calibration.size or len(labels) == 1,
        "the model has no probabilities. They need -b 1 when training an SVM, or -s 0, 6 or 7 "
        "for a linear model",
    )
    lines = []
    if model.calibration.size and not probability:
        lines.append("Model supports probability estimates, but disabled in prediction.")
    if probability and model.link == Link.VALUE:
        lines.append(f"Laplace noise model: e^(-|z|/sigma)/(2sigma),sigma={model.calibration[0]:g}")
        probability = False

    run, outcomes = _core.Run(thread_count(None)), []
    with atomic_output(output, in_place=True) as file:
        if probability:
            names = ["labels", *map(str, labels)] if len(labels) else ["label normal outlier"]
            file.write(f"{' '.join(names)}\n".encode())
        for matched, X, truths in _matched_pieces(saved, test):
            columns = predict(matched, order, X, run, probability)
            write_rows(file, columns, digits=(17, 6), trailing_blank=False)
            outcomes.append([columns[:, 0].copy(), truths.copy()])
    predictions, truths = np.concatenate(outcomes, axis=1)

    if model.link == Link.VALUE:
        error, correlation = regression_errors(predictions, truths)
        return [
            *lines,
            f"Mean squared error = {error:g} (regression)",
            f"Squared correlation coefficient = {correlation:g} (regression)",
        ]
    counts = f"{np.count_nonzero(predictions == truths)}/{len(truths)}"
    return [*lines, f"Accuracy = {accuracy(predictions, truths):g}% ({counts}){accuracy_suffix}"]


def _matched_pieces(saved: SavedModel, test: str) -> Iterator[tuple[Model, Rows, Floats]]:
    """Yield the model and a piece of the test file, with the same columns, and its labels."""
    model, function = saved.model, saved.model.function
    if isinstance(function, KernelExpansion) and not function.kernel.is_built_in:
        serials = function.support + 1
        model = replace(model, function=replace(function, support=np.arange(len(serials))))
        for X, truths in read_pieces(test):
            require(
                X.shape[1] > serials.max(initial=0),
                f"{test} must have kernel values up to index {serials.max(initial=0)}",
            )
            yield model, kernel_columns(X, serials), truths
        return
    collapse_linear_kernel(model)
    width = saved.attributes["n_features_in_"]
    first_index = first_index_of(width)
    vectors = function.vectors if isinstance(function, KernelExpansion) else None
    if first_index == 0 and isinstance(vectors, Csr) and not uses_index_zero(vectors):
        width = FeatureCount(width - 1, 1)  # LIBSVM's files get a column 0 even if they use none.
    advice = "If that is wrong, renumber the file, or use `fastklr predict --first-index`."
    for X, truths in numbered_as_trained(read_pieces(test), width, test, advice):
        model, rows = match_widths(model, renumber(X, first_index))
        yield model, rows, truths
