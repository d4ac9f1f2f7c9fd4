"""Sample tables, and the `fastklr` command run on them."""

import contextlib
import csv
import io
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastklr._commands.main import main

COMMAND = [sys.executable, "-m", "fastklr"]
QUICK = ("-C", 2, "--gamma", 0.2, "--folds", 2, "-q")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.reader(io.StringIO(self.out)))


def run(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    out.flush()
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())


def succeed(*arguments):
    result = run(*arguments)
    assert result.status == 0, result.err
    return result


def fail(*arguments):
    """Return the error, which must be one line and no fault of ours."""
    result = run(*arguments)
    assert result.status != 0
    assert result.err.startswith("fastklr: error: ")
    assert result.err.count("\n") == 1
    assert "fault of fastklr" not in result.err
    return result.err


def spawn(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **(pipes | options))


def customers(count=80, seed=0):
    """A header and rows of text, with the label last."""
    random = np.random.default_rng(seed)
    rows = [["weight_kg", "income", "region", "churn"]]
    for _ in range(count):
        weight, income = random.normal(70, 10), random.normal(3000, 2000)
        region = str(random.choice(["north", "south", "Île de France"]))
        score = (weight - 70) / 10 + (income - 3000) / 2000 + (region == "north")
        label = "yes" if score + random.normal(0, 0.4) > 0.3 else "no"
        rows.append([f"{weight:.1f}", f"{income:.2f}", region, label])
    return rows


def orders(count=240, seed=0):
    """A frame with every kind of column. The last two are targets: `late` and `price`."""
    random = np.random.default_rng(seed)
    size, days = random.normal(10, 3, count).round(2), random.integers(0, 800, count)
    shop, is_happy = random.integers(0, 70, count), random.random(count) < 0.5
    colour = random.choice(["red", "green", "blue"], count)
    fillers = ["the", "box", "came", "on", "a", "van", "with", "my", "new", "lamp", "and", "desk"]
    price = 5 * size + 10 * (colour == "red") + 8 * is_happy + random.normal(0, 2, count)
    return pd.DataFrame(
        {
            "order_id": random.permutation(count),
            "size": np.where(np.arange(count) % 20, size, np.nan),
            "colour": colour,
            "shop": [f"s{number}" for number in shop],
            "day": (np.datetime64("2022-01-01") + days.astype("m8[D]")).astype(str),
            "review": [
                " ".join([*random.choice(fillers, 7), "great" if happy else "awful"])
                for happy in is_happy
            ],
            "late": np.where(price > 57, "yes", "no"),
            "price": price.round(2),
        }
    )


def as_text(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def write(path, content):
    content = as_text(content) if isinstance(content, list) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def changed(rows, column, change):
    """Apply change(cell, row number) to the data in a column."""
    return rows[:1] + [
        [*row[:column], change(row[column], n), *row[column + 1 :]]
        for n, row in enumerate(rows[1:])
    ]


def with_column(rows, name, cell):
    """Put cell(row number) first."""
    return [[name, *rows[0]]] + [[str(cell(n)), *row] for n, row in enumerate(rows[1:])]
