"""What the commands share: options in the peers' syntax, and errors as one line."""

import math
import sys
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from fastklr._files.process import abandon_output, take_over_process


class Option(NamedTuple):
    """A flag; one without `convert` takes no value, and is True if it is given."""

    meaning: str
    default: Any = None
    convert: Callable[[str], Any] | None = None
    """Raises a ValueError that says what the value must be."""
    is_used: Callable[[dict[str, Any]], bool] = lambda _: True
    """Given the other options. Wrappers pass 0 or -1 for a flag that is not, so it is ignored."""


class Arguments(NamedTuple):
    options: dict[str, Any]
    """By letter. That of `-w` is a list of (label, weight)."""
    files: list[str]


def number(
    expected: str = "a finite number", is_valid: Callable[[float], bool] = math.isfinite
) -> Callable[[str], float]:
    def convert(word: str) -> float:
        try:
            value = float(word)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and is_valid(value)):
            raise ValueError(expected)
        return value

    return convert


def integer(expected: str, choices: Collection[int]) -> Callable[[str], int]:
    convert = number(expected, lambda value: value.is_integer() and int(value) in choices)
    return lambda word: int(convert(word))


def used_with(letter: str, *values: int | None) -> Callable[[dict[str, Any]], bool]:
    return lambda options: options[letter] in values


def one_of(choices: Collection[int]) -> Callable[[str], int]:
    return integer(f"one of {', '.join(map(str, choices))}", choices)


POSITIVE = number("a positive number", lambda value: value > 0)
NOT_NEGATIVE = number("a number from 0", lambda value: value >= 0)
SHARE = number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
SWITCH = one_of((0, 1))
QUIET = Option("print no progress or summary", False)
FOLDS = Option(
    "cross-validate with this many folds, and write no model",
    None,
    integer("a whole number from 2", range(2, 2**31)),
)
CLASS_WEIGHT = Option("as in -w3 10, which multiplies the C of class 3 by 10", None, POSITIVE)
_LABEL = integer("joined to a class label, as in -w3 10", range(-(2**31), 2**31))


class Command(NamedTuple):
    name: str
    files: str
    """For the usage line; a word in brackets may be left out."""
    options: Mapping[str, Option]
    body: Callable[[Arguments], None]

    def run(self, words: Sequence[str] | None) -> int:
        """Return the exit status."""
        if words is None:  # the process is ours
            take_over_process()
        words = sys.argv[1:] if words is None else list(words)
        try:
            if not words or words[0] == "--help":
                print(self._usage())
            else:
                with warnings.catch_warnings():
                    warnings.showwarning = lambda message, *_, **__: warn(str(message))
                    self.body(self._parse(words))
            sys.stdout.flush()
        except KeyboardInterrupt:
            return 130
        except BrokenPipeError:  # the reader has left
            abandon_output()
            return 141
        except OSError as error:
            abandon_output()
            return self._fail(f"{error.filename}: {error.strerror}" if error.filename else error)
        except ValueError as error:
            return self._fail(error)
        except MemoryError:
            return self._fail("there is not enough memory")
        return 0 if words else 1

    def _fail(self, cause: object) -> int:
        print(f"{self.name}: {cause}", file=sys.stderr)
        return 1

    def _usage(self) -> str:
        lines = [f"Usage: {self.name} [options] {self.files}"]
        for letter, (meaning, default, convert, _) in self.options.items():
            note = f" (default {default:g})" if convert and isinstance(default, int | float) else ""
            lines.append(f"  -{letter}  {meaning}{note}")
        return "\n".join(lines)

    def _parse(self, given: list[str]) -> Arguments:
        words = given.copy()
        faults: dict[str, ValueError] = {}
        values = {letter: option.default for letter, option in self.options.items()}
        values["w"] = []
        while words and words[0].startswith("-") and words[0] != "-":
            flag = words.pop(0)
            letter = "w" if flag.startswith("-w") else flag[1:]
            if letter not in self.options:
                raise ValueError(f"unknown option {flag}; --help lists them")
            try:
                values[letter] = _value(flag, words, self.options[letter], values[letter])
            except ValueError as error:
                faults.setdefault(letter, error)
        for letter, fault in faults.items():
            if self.options[letter].is_used(values):
                raise fault
        names = self.files.split()
        needed = sum(not name.startswith("[") for name in names)
        misplaced = any(word.startswith("-") and word != "-" for word in words)
        if misplaced or not needed <= len(words) <= len(names):
            raise ValueError(f"the usage is [options] {self.files}, with the options first")
        return Arguments(values, words)


def _value(flag: str, words: list[str], option: Option, previous: Any) -> Any:
    """Take the words that belong to this flag."""
    if option.convert is None:
        return True
    value = _convert(flag, words, option.convert)
    if flag.startswith("-w"):
        return [*previous, (_convert(flag, [flag[2:]], _LABEL), value)]
    if isinstance(previous, tuple):  # a range
        return value, _convert(flag, words, option.convert)
    return value


def _convert(flag: str, words: list[str], convert: Callable[[str], Any]) -> Any:
    """Take the next word."""
    if not words:
        raise ValueError(f"{flag} needs a value")
    word = words.pop(0)
    try:
        return convert(word)
    except ValueError as error:
        raise ValueError(f"{flag} must be {error}, not {word!r}") from None


def warn(message: str) -> None:
    print(f"WARNING: {message}", file=sys.stderr)
