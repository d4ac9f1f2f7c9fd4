"""fastklr's own model file."""

import gzip
import json
import os
import pickle
import re
import struct
import tracemalloc
import zlib
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import fastklr
from fastklr import SVC, SVCCV, load, save
from fastklr._arrays import Csr, to_dense
from fastklr._files import native
from fastklr._files.saved import ESTIMATORS
from fastklr._tables.stored import OWNERS
from tests.file_helpers import FIXTURES, kinds_of_model, outputs
from tests.helpers import blobs

KINDS = kinds_of_model()
each_kind = pytest.mark.parametrize("kind", KINDS)


@cache
def fitted(kind):
    make, X, y = KINDS[kind]
    return make().fit(X, y), X


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def assert_same_value(left, right):
    if isinstance(left, Csr) or sparse.issparse(left):
        left, right = to_dense(left), to_dense(right)
    assert type(left) is type(right)
    np.testing.assert_equal(left, right)


def test_every_estimator_can_be_saved():
    public = {name for name in fastklr.__all__ if hasattr(getattr(fastklr, name), "fit")}
    assert (
        public == {*ESTIMATORS, *OWNERS} == {type(make()).__name__ for make, _, _ in KINDS.values()}
    )


@each_kind
def test_round_trip_keeps_everything(kind, path):
    model, X = fitted(kind)
    save(model, path)
    loaded = load(path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    np.testing.assert_equal(outputs(loaded, X), outputs(model, X))
    for name in dir(model):
        if re.fullmatch(r"(?!_|(best_)?estimator_).*_", name) and hasattr(model, name):
            assert_same_value(getattr(loaded, name), getattr(model, name))
    first = path.read_bytes()
    save(loaded, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("version-*/*.fastklr")), ids=lambda f: f"{f.parent.name}/{f.stem}"
)
def test_files_of_every_version_still_load(file):
    expected = json.loads(file.with_suffix(".json").read_text())
    model, rows = load(file), expected.pop("rows")
    assert type(model).__name__ == expected.pop("class")
    for method, values in expected.items():
        found = getattr(model, method)(pd.DataFrame(rows) if isinstance(rows, dict) else rows)
        if found.dtype.kind == "f":
            np.testing.assert_allclose(found, values, atol=1e-5)  # may use float32
        else:
            assert found.tolist() == values


def test_every_kind_has_such_a_file():
    if not (FIXTURES / f"version-{native.VERSION}").exists():
        pytest.skip("this version has no files yet: python -m tests.make_fixtures writes them")
    assert {file.stem for file in FIXTURES.glob("version-*/*.fastklr")} >= {*KINDS, "table"}


@each_kind
def test_pickle_and_joblib(kind, path):
    model, X = fitted(kind)
    save(model, path)
    joblib.dump(load(path), path)
    for copy in (joblib.load(path, mmap_mode="r"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_equal(outputs(copy, X), outputs(model, X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "yes"], object),
        np.array([-3.0, 1e10]),
        np.array([1, 2**63 + 1], np.uint64),
        np.array([1, 2], ">i4"),
        np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
    ],
    ids=lambda labels: labels.dtype.str,
)
def test_labels_and_column_names(labels, path):
    X, y = blobs(30, 2)
    table = pd.DataFrame(X, columns=["größe", "a\0b"])
    model = SVC().fit(table, labels[y])
    save(model, path)
    loaded = load(path)
    assert loaded.feature_names_in_.tolist() == list(table)
    assert loaded.predict(table).tolist() == model.predict(table).tolist()


def test_unsorted_sparse_rows(path):
    X = sparse.csr_matrix(([1.0, 2, 3, 4, 5], [2, 0, 1, 1, 0], [0, 2, 5]), shape=(2, 3))
    model = SVC().fit(X, [0, 1])
    save(model, path)
    np.testing.assert_array_equal(load(path).decision_function(X), model.decision_function(X))
    assert X.indices.tolist() == [2, 0, 1, 1, 0]


def test_loaded_model_starts_warm(path):
    X, y = blobs()
    cold = SVC(warm_start=True).fit(X, y)
    save(cold, path)
    assert load(path).fit(X, y).n_iter_.sum() < cold.n_iter_.sum() / 4


def test_objects_among_the_parameters(path):
    X, y = blobs(30)
    search = SVCCV(Cs=np.array([1.0]), gammas=(0.1,), cv=KFold(2))
    save(search.set_params(random_state=np.random.RandomState(0)).fit(X, y), path)
    loaded = load(path)
    np.testing.assert_array_equal(loaded.predict(X), search.predict(X))
    with pytest.raises(ValueError, match="KFold"):  # not a search on other folds
        clone(loaded).fit(X, y)


def test_what_cannot_be_saved_leaves_the_old_file(path):
    class Derived(SVC):
        pass

    X, y = blobs(30)
    path.write_text("old")
    with pytest.raises(ValueError, match="callable"):
        save(SVC(kernel=lambda a, b: a @ b.T).fit(X, y), path)
    with pytest.raises(NotFittedError):
        save(SVC(), path)
    with pytest.raises(TypeError, match="Derived"):
        save(Derived().fit(X, y), path)
    with pytest.raises(ValueError, match="format must be"):
        save(SVC().fit(X, y), path, format="onnx")
    assert path.read_text() == "old"
    assert os.listdir(path.parent) == ["model"]


def test_interrupted_save_leaves_the_old_file(path, monkeypatch):
    def write_half(saved, file):
        file.write(b"half")
        raise KeyboardInterrupt

    path.write_text("old")
    monkeypatch.setattr(native, "write", write_half)
    with pytest.raises(KeyboardInterrupt):
        save(fitted("klr")[0], path)
    assert path.read_text() == "old"
    assert os.listdir(path.parent) == ["model"]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_save_keeps_links_and_permissions(path):
    path.write_text("old")
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    save(fitted("klr")[0], link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert load(path).kernel == "laplacian"
    with pytest.raises(FileNotFoundError, match=r"nowhere/model"):
        save(fitted("klr")[0], path.parent / "nowhere" / "model")


def test_compressed_file(path):
    save(fitted("klr")[0], path)
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert load(path).kernel == "laplacian"


def test_every_cut_and_every_changed_byte_is_named(path):
    save(fitted("klr")[0], path)
    whole = path.read_bytes()
    for place in [*range(80), *range(80, len(whole), 23), len(whole) - 1]:
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="model: the model file is cut short"):
            load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with pytest.raises(ValueError, match="model: the model file is corrupt"):
            load(path)
    path.write_bytes(whole + b"\n")
    with pytest.raises(ValueError, match="corrupt"):
        load(path)


@pytest.mark.parametrize("content", [pickle.dumps(SVC()), b"1 1:2\n", bytes(100)])
def test_other_files(content, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a model file"):
        load(path)


def unpack(path):
    """By the manual's description of the format."""
    whole = path.read_bytes()
    (size,) = struct.unpack_from("<I", whole, 16)
    return json.loads(whole[32 : 32 + size]), bytearray(whole[32 + size :])


def pack(path, fields, data, version=native.VERSION, claimed=None):
    header = fields if isinstance(fields, bytes) else json.dumps(fields).encode()
    body = header + b" " * (-(32 + len(header)) % 64) + data
    sizes = len(body) - len(data), claimed or len(data)
    preamble = struct.pack("<8sIIIQ", b"\x89FASTKLR", version, zlib.crc32(body), *sizes)
    path.write_bytes(preamble + struct.pack("<I", zlib.crc32(preamble)) + body)


def test_newer_version(path):
    save(fitted("klr")[0], path)
    pack(path, *unpack(path), version=native.VERSION + 1)
    with pytest.raises(ValueError, match=rf"version {native.VERSION + 1} .* newer fastklr"):
        load(path)


CONTRADICTIONS = {
    "another class": ({"estimator": "os.system"}, "not an estimator"),
    "another kind": ({"estimator": "LinearSVC"}, "not those of a LinearSVC"),
    "another link": ({"link": "value"}, "not those of"),
    "huge array": ({"classes": {"array": ["<i8", [2**40]]}}, "larger than the file"),
    "negative shape": ({"classes": {"array": ["<i8", [-1]]}}, "impossible shape"),
    "object array": ({"classes": {"array": ["|O", [2]]}}, "not a type of array"),
    "empty type": ({"classes": {"array": ["<U0", [2**40]]}}, "not a type of array"),
    "huge objects": ({"preprocessing": {"objects": [[2**40], []]}}, "reshape"),
    "kernel": ({"kernel": "eval"}, "not a kernel"),
    "gamma": ({"gamma": {"float": "nan"}}, "gamma"),
    "degree": ({"degree": -1}, "degree"),
    "attribute": ({"attributes": {"dict": [["predict", 1]]}}, "larger|belongs|not an attribute"),
    "parameter": ({"parameters": {"dict": [["fit", 1]]}}, "Invalid parameter"),
    "threads": ({"parameters": {"dict": [["n_jobs", "x"]]}}, "n_jobs"),
}


@pytest.mark.parametrize(("changes", "cause"), CONTRADICTIONS.values(), ids=CONTRADICTIONS)
def test_inconsistent_file(changes, cause, path):
    save(fitted("klr")[0], path)
    fields, data = unpack(path)
    pack(path, fields | changes, data)
    with pytest.raises(ValueError, match=f"inconsistent: .*({cause})"):
        load(path)


def test_claims_cost_nothing(path):
    save(fitted("klr")[0], path)
    pack(path, *unpack(path), claimed=2**62)
    tracemalloc.start()
    with pytest.raises(ValueError, match="cut short"):
        load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 32 << 20
    pack(path, b"[" * 100_000, b"")
    with pytest.raises(ValueError, match="inconsistent"):
        load(path)


def leaves(node):
    """Every (container, key) in a JSON value."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from leaves(node[key])


@each_kind
def test_mutated_file_with_a_valid_checksum(kind, path):
    """It is refused, or it gives a model that predicts. FUZZ_ROUNDS makes the search longer."""
    model, X = fitted(kind)
    save(model, path)
    original = path.read_bytes()
    rng = np.random.default_rng(0)
    strange = [0, 1, 2, -1, 2**31 - 1, 2**64, 0.5, None, "", "<f4", "<u4", "|b1", [], {}, [0, 0]]
    refused = 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 60))):
        path.write_bytes(original)
        fields, data = unpack(path)
        if rng.random() < 0.5:
            places = list(leaves(fields))
            node, key = places[rng.integers(len(places))]
            node[key] = strange[rng.integers(len(strange))]
        else:
            data[rng.integers(len(data))] = rng.choice([1, 3, 127, 255])
        pack(path, fields, data)
        try:
            assert len(load(path).predict(X)) == X.shape[0]
        except ValueError:
            refused += 1
    assert refused > 0
