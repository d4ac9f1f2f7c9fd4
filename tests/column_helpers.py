"""Shared by the tests of typed columns."""

import csv
import io

from fastklr._tables.frames import as_table
from fastklr._tables.kinds import Gaps, Roles, learn_columns, read_columns
from fastklr._tables.layout import Format
from fastklr._tables.reader import open_lines
from fastklr._tables.table import Table


def from_csv(text):
    lines = iter(io.StringIO(text, newline=""))
    return Table.joined(open_lines(lines, "data.csv", Format(), ()).pieces())


def as_file(columns):
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
    return from_csv(text.getvalue())


def learn(X, notes=None, rows=None, target=None, **roles):
    table = as_table(X)
    notes = [] if notes is None else notes
    return learn_columns(table, range(len(table.names)), Roles(**roles), notes, rows, target)


def learn_one(cells, name="a", **options):
    """The column, learnt beside another that is always kept."""
    return learn({name: cells, "other": [n / 7 for n in range(len(cells))]}, **options)[0]


def read_one(kind, cells, gaps=None):
    return read_columns(as_table({kind.name: cells}), [kind], [0], gaps or Gaps())[0]
