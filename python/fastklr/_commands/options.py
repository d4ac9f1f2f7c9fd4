"""The command line."""

import argparse
import io
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from fastklr import __version__
from fastklr._commands.console import tell

_DATA = "a CSV, TSV, Parquet or sparse-format file, or a workbook; - is the standard input"
_MODEL = "a file from fastklr fit, fastklr.save, LIBSVM or LIBLINEAR"
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        tell(f"fastklr: error: {message} (see {self.prog} --help)")
        self.exit(2)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="fastklr", description="Fit a model to a table, and use it.")
    parser.add_argument("--version", action="version", version=f"fastklr {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_options, summary in (
        ("fit", _fit, "tune and fit a model, and save it with its preprocessing"),
        ("predict", _predict, "write a prediction for each row, as CSV"),
        ("evaluate", _evaluate, "score a model on labelled rows"),
        ("info", _info, "describe a model"),
    ):
        description = f"{summary[0].upper()}{summary[1:]}."
        add_options(commands.add_parser(name, help=summary, description=description))
    return parser.parse_args(arguments)


def _fit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=_DATA)
    add("-o", "--output", metavar="MODEL", required=True, help="the file to write")
    add("--target", metavar="COLUMN", help="the column to predict (default: the last)")
    add(
        "--task",
        choices=("auto", "classification", "regression"),
        type=str.lower,
        default="auto",
        help="(default: regression if the target is a measurement)",
    )
    add(
        "--model",
        choices=("klr", "svc", "logistic", "linear-svc"),
        type=str.lower,
        help="a classifier (default: klr, kernel logistic regression, or else kernel ridge)",
    )
    add(
        "--kernel",
        choices=("auto", "laplacian", "rbf"),
        type=str.lower,
        default="auto",
        help="(default: the better one where the kernel is learned, and else rbf)",
    )
    add("-C", "--C", type=_positive, help="the weight of the loss (default: tuned)")
    add("--gamma", type=_gamma, help="one for all standardised columns (default: learned)")
    add("--balanced", action="store_true", help="give each class the same total weight")
    add("--many-classes", action="store_true", help="accept a target that looks continuous")
    add(
        "--n-components",
        metavar="N",
        type=_components,
        default="auto",
        help="build the model on N rows, for speed, or on all (default: auto)",
    )
    add("--scoring", metavar="NAME", help="a scikit-learn scorer to tune for, such as roc_auc")
    add("--folds", metavar="N", type=_at_least(2), help="to cross-validate (default: up to 5)")
    folds = parser.add_mutually_exclusive_group().add_argument
    folds("--groups", metavar="COLUMN", help="keep each of its values in one fold; not a feature")
    folds("--time", metavar="COLUMN", help="dates or numbers: score each fold on what follows it")
    add("--max-time", metavar="SECONDS", type=_positive, help="for tuning and fitting")
    add("-q", "--quiet", action="store_true", help="show no progress")
    add = parser.add_argument_group("columns (repeat an option for several)").add_argument
    for option, text in (
        ("--ignore", "leave it out"),
        ("--text", "take its values for categories"),
        ("--number", "take its values for numbers"),
        ("--date", "take its values for dates"),
        ("--free-text", "take its values for text, and use their words"),
    ):
        add(option, metavar="COLUMN", action="append", default=[], help=text)
    add(
        "--letter-case",
        choices=("auto", "keep", "ignore"),
        default="auto",
        help="whether Yes and yes differ (default: only in short codes, such as a and A)",
    )
    _reading(parser)


def _predict(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("data", metavar="DATA", help=_DATA)
    add("-o", "--output", metavar="OUT", default="-", help="(default: the standard output)")
    add("--proba", action="store_true", help="add each class's probability")
    add(
        "--threshold",
        metavar="P",
        type=_probability,
        help="predict the second of two classes from this probability up",
    )
    add("--keep", metavar="COLUMN", action="append", default=[], help="copy it to the output")
    add("--verbatim", action="store_true", help="put no ' before text that looks like a formula")
    _reading(parser, has_model=True)


def _evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("data", metavar="DATA", help=_DATA)
    add(
        "--target",
        metavar="COLUMN",
        action="append",
        help="the true values (default: as in fit, or the last)",
    )
    add("--json", action="store_true", help="print JSON")
    add("--plot", metavar="FILE", help="draw the reliability diagram and the confusion matrix")
    _reading(parser, has_model=True)


def _info(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
    parser.add_argument("--json", action="store_true", help="print JSON")


def _reading(parser: argparse.ArgumentParser, has_model: bool = False) -> None:
    parser.add_argument("--jobs", metavar="N", type=_at_least(1), help="threads (default: all)")
    group = parser.add_argument_group("the file's format, where it is not recognised")
    add = group.add_argument
    add("--separator", type=_separator, help="comma, semicolon, tab, space or a character")
    add("--decimal", metavar="{point,comma}", type=_mark, help="the decimal mark")
    add("--encoding", type=_encoding, default="utf-8", help="such as cp1252 (default: utf-8)")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first that has cells)")
    parser.set_defaults(first_index=None)
    if has_model:
        add("--first-index", type=int, choices=(0, 1), help="of a sparse file's first column")
    add = group.add_mutually_exclusive_group().add_argument
    add("--header", metavar="LINE", type=_at_least(1), help="the line that names the columns")
    add(
        "--no-header",
        dest="header",
        action="store_const",
        const=0,
        help="there is none: the columns are called 1, 2 and so on",
    )


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number, such as 0.5")


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a probability from 0 to 1, such as 0.3")


def _components(text: str) -> int | str | None:
    return text if text == "auto" else None if text == "all" else _at_least(1)(text)


def _gamma(text: str) -> float | str:
    return text if text in ("variance", "scale", "auto") else _positive(text)


def _at_least(smallest: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not (text.isdecimal() and smallest <= int(text) < 2**31):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {smallest} up")
        return int(text)

    return convert


def _separator(text: str) -> str:
    separator = _SEPARATORS.get(text.lower(), text)
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} cannot separate cells")
    return separator


def _mark(text: str) -> str:
    if text.lower() not in _MARKS:
        raise argparse.ArgumentTypeError(f"{text!r} is neither point nor comma")
    return _MARKS[text.lower()]


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding") from None
    return name
