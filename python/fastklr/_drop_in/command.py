"""What the commands share: options in the peers' syntax, and errors as one line."""

import math
import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from fastklr._files.streams import unwind_when_terminated


class Option(NamedTuple):
    """A flag; one without `convert` takes no value, and is True if it is given."""

    meaning: str
    default: Any = None
    convert: Callable[[str], Any] | None = None
    """Raises a ValueError that says what the value must be."""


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
            unwind_when_terminated()
        words = sys.argv[1:] if words is None else list(words)
        if not words or words[0] == "--help":
            print(self._usage())
            return 0 if words else 1
        try:
            self.body(self._parse(words))
            sys.stdout.flush()
        except KeyboardInterrupt:
            return 130
        except BrokenPipeError:  # the reader has left, so the last flush must not try again
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except OSError as error:
            return self._fail(f"{error.filename}: {error.strerror}" if error.filename else error)
        except ValueError as error:
            return self._fail(error)
        except MemoryError:
            return self._fail("there is not enough memory")
        return 0

    def _fail(self, cause: object) -> int:
        print(f"{self.name}: {cause}", file=sys.stderr)
        return 1

    def _usage(self) -> str:
        lines = [f"Usage: {self.name} [options] {self.files}"]
        for letter, (meaning, default, convert) in self.options.items():
            note = f" (default {default:g})" if convert and isinstance(default, int | float) else ""
            lines.append(f"  -{letter}  {meaning}{note}")
        return "\n".join(lines)

    def _parse(self, words: list[str]) -> Arguments:
        values = {letter: option.default for letter, option in self.options.items()}
        values["w"] = []
        while words and words[0].startswith("-") and words[0] != "-":
            flag = words.pop(0)
            letter = "w" if flag.startswith("-w") else flag[1:]
            if letter not in self.options:
                raise ValueError(f"unknown option {flag}; --help lists them")
            convert = self.options[letter].convert
            if convert is None:
                values[letter] = True
            elif letter == "w":
                label = _convert(flag, [flag[2:]], _LABEL)
                values["w"].append((label, _convert(flag, words, convert)))
            elif isinstance(values[letter], tuple):  # a range
                values[letter] = (_convert(flag, words, convert), _convert(flag, words, convert))
            else:
                values[letter] = _convert(flag, words, convert)
        names = self.files.split()
        needed = sum(not name.startswith("[") for name in names)
        misplaced = any(word.startswith("-") and word != "-" for word in words)
        if misplaced or not needed <= len(words) <= len(names):
            raise ValueError(f"the usage is [options] {self.files}, with the options first")
        return Arguments(values, words)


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
