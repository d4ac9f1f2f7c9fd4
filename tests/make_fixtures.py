"""`python -m tests.make_fixtures [FOLDER]` keeps a file of each kind of model, with its outputs.

Run it once a version of the format is final, and again for a new kind of model. It never
replaces a file. The folder defaults to the present version's in tests/fixtures.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from scipy import sparse

import fastklr
from fastklr._files.native import VERSION
from tests.file_helpers import FIXTURES, kinds_of_model, outputs, valued, write_data
from tests.tables import QUICK, orders, succeed


def models(scratch):
    """Yield a name, a fitted model and rows for it."""
    for kind, (make, X, y) in kinds_of_model().items():
        yield kind, make().fit(X, y), X
    table, (X, y) = orders(), valued(24)
    table.drop(columns="price").to_csv(scratch / "table", index=False)
    write_data(scratch / "table-sparse", X, y)
    for kind, rows, options in (("table", table, ["--n-components", 12]), ("table-sparse", X, [])):
        succeed("fit", scratch / kind, "-o", scratch / "model", *QUICK, *options)
        yield kind, fastklr.load(scratch / "model"), rows


def plain(rows):
    if isinstance(rows, pd.DataFrame):
        return rows.astype(object).where(rows.notna(), None).to_dict("list")
    return (rows.toarray() if sparse.issparse(rows) else rows).tolist()


def make_fixtures(folder):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for kind, model, X in models(Path(scratch)):
            path = folder / f"{kind}.fastklr"
            if path.exists():
                continue
            fastklr.save(model, path)
            expected = {method: found.tolist() for method, found in outputs(model, X[:3]).items()}
            record = {"class": type(model).__name__, "rows": plain(X[:3]), **expected}
            path.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    make_fixtures(Path(sys.argv[1]) if sys.argv[1:] else FIXTURES / f"version-{VERSION}")
