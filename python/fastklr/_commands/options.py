"""The command line."""

import argparse
import io
import math
from collections.abc import Callable, Sequence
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
    parser = _Parser(prog="fastklr", description="Fit a classifier to a table, and use it.")
    parser.add_argument("--version", action="version", version=f"fastklr {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_options, summary in (
        ("fit", _fit, "tune and fit a classifier, and save it with its preprocessing"),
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
        "--model",
        choices=("klr", "svc", "logistic", "linear-svc"),
        type=str.lower,
        default="klr",
        help="the first two have an RBF kernel (default: klr, kernel logistic regression)",
    )
    add("-C", "--C", type=_positive, help="the weight of the loss (default: tuned)")
    add("--gamma", type=_gamma, help="of the kernel, on standardised columns (default: tuned)")
    add("--balanced", action="store_true", help="give each class the same total weight")
    add("--many-classes", action="store_true", help="accept a target that looks continuous")
    add("--n-components", metavar="N", type=_at_least(1), help="klr on N rows only, for speed")
    add("--folds", metavar="N", type=_at_least(2), default=5, help="to cross-validate (default: 5)")
    add("--max-time", metavar="SECONDS", type=_positive, help="for tuning and fitting")
    add("-q", "--quiet", action="store_true", help="show no progress")
    add = parser.add_argument_group("columns (repeat an option for several)").add_argument
    for option, text in (
        ("--ignore", "leave it out"),
        ("--text", "take its values for categories"),
        ("--number", "take its values for numbers"),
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
    add("--keep", metavar="COLUMN", action="append", default=[], help="copy it to the output")
    add("--verbatim", action="store_true", help="put no ' before text that looks like a formula")
    _reading(parser, has_model=True)


def _evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("data", metavar="DATA", help=_DATA)
    add("--target", metavar="COLUMN", help="the true labels (default: as in fit, or the last)")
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
