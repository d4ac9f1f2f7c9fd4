"""`fastklr predict`: write a prediction for each row, as CSV."""

import argparse
import csv
import io
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from fastklr import _core
from fastklr._commands.console import tell
from fastklr._commands.predictor import Batch, Predictor
from fastklr._commands.sources import open_source
from fastklr._files.streams import atomic_output, check_output
from fastklr._models.model import Link
from fastklr._resources import thread_count
from fastklr._tables.cells import quoted

_FORMULA_START = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
_HARMLESS = re.compile(r" *([-+](\d++[.,]?|[.,]\d)\d*+([eE][-+]?\d+)?%?|[-+]+) *")


def run(options: argparse.Namespace) -> None:
    check_output(options.output, options.model, options.data, in_place=True)
    predictor = Predictor.read(options.model)
    if options.proba and not predictor.saved.model.has_probabilities:
        raise ValueError(
            f"{options.model} gives no class probabilities. Those from fastklr fit with --model "
            "klr, svc or logistic do."
        )
    if options.threshold is not None:
        _check_threshold(predictor, options.model)
    writer = _Writer(predictor, options.proba, options.verbatim, options.threshold)
    threads = _core.Run(thread_count(options.jobs))
    kept = list(dict.fromkeys(options.keep))
    destination = (
        nullcontext(sys.stdout.buffer)
        if options.output == "-"
        else atomic_output(options.output, in_place=True)
    )
    with open_source(options) as source, destination as output:
        for number, batch in enumerate(predictor.batches(source, threads, kept)):
            output.write(writer.text(batch, with_header=number == 0).encode())
            output.flush()
    for note in predictor.notes + writer.notes():
        tell(note)


def _check_threshold(predictor: Predictor, path: str) -> None:
    if not predictor.saved.model.has_probabilities:
        raise ValueError(f"--threshold needs class probabilities, and {path} gives none.")
    if len(predictor.labels) != 2:
        raise ValueError(f"--threshold needs 2 classes, but {path} has {len(predictor.labels)}.")


class _Writer:
    def __init__(
        self, predictor: Predictor, proba: bool, verbatim: bool, threshold: float | None
    ) -> None:
        self._threshold = threshold
        self._predictor, self._proba, self._verbatim = predictor, proba, verbatim
        self._escaped: str | None = None
        self._labels = np.array(self._as_text(predictor.labels), object)

    def text(self, batch: Batch, with_header: bool) -> str:
        model, extra = self._predictor.saved.model, batch.extra
        outputs = self._predictor.outputs
        names = self._as_text(extra.names) if extra else []
        names += [f"prediction_{n + 1}" for n in range(outputs)] if outputs > 1 else ["prediction"]
        columns = [self._as_text(column) for column in extra.columns] if extra else []
        if model.link == Link.VALUE:
            columns += [
                list(map(repr, each)) for each in batch.decisions.reshape(-1, outputs).T.tolist()
            ]
        elif self._threshold is not None:
            reached = model.probabilities(batch.decisions)[:, 1] >= self._threshold
            columns.append(self._labels[reached.astype(np.intp)].tolist())
        else:
            columns.append(self._labels[batch.positions].tolist())
        if self._proba:
            names += [f"probability_{label}" for label in self._predictor.labels]
            for column in model.probabilities(batch.decisions).T.tolist():
                columns.append([f"{value:.9g}" for value in column])
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([names] * with_header)
        writer.writerows(zip(*columns, strict=True))
        return text.getvalue()

    def notes(self) -> list[str]:
        notes = []
        if self._threshold is not None:
            first, second = self._predictor.labels
            notes.append(
                f"Predicted {second!r} where its probability is at least {self._threshold:g}, "
                f"and {first!r} elsewhere."
            )
        if self._escaped is not None:
            notes.append(
                f"Put ' before text such as {quoted([self._escaped])}, which a spreadsheet would "
                "run as a formula; --verbatim does not."
            )
        return notes

    def _as_text(self, cells: Sequence[str]) -> list[str]:
        """Keep a spreadsheet from running any of them."""
        # Before Python 3.13, csv does not quote a lone \r, which would then start a row.
        texts = [cell.replace("\r\n", "\n").replace("\r", "\n") for cell in cells]
        for row, text in enumerate(() if self._verbatim else texts):
            if _FORMULA_START.match(text) and not _HARMLESS.fullmatch(text):
                self._escaped, texts[row] = text, "'" + text
        return texts
