"""The reader and writer of the sparse text format."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import threading
import tracemalloc

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from fastklr import SVC, load, load_svmlight, save
from fastklr._files import sparse_text
from tests.helpers import blobs

CLEAN = b"1 1:0.5 3:-2\n-1\n2 2:1e3\n"
ROWS, LABELS = [[0.5, 0, -2], [0, 0, 0], [0, 1000, 0]], [1, -1, 2]
FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "cr": CLEAN.replace(b"\n", b" # note\r"),
    "bom": b"\xef\xbb\xbf" + CLEAN,
    "joined files with boms": b"\xef\xbb\xbf1 1:.5 3:-2.\n\xef\xbb\xbf-1\n2 2:1000\n",
    "no final newline": CLEAN[:-1],
    "blank lines": b"\n \n" + CLEAN.replace(b"\n", b"\n\t\n\n"),
    "comments": b"# a: 1:2 \xe9\n" + CLEAN.replace(b"\n", b"#7:7\n") + b"# end",
    "qid": b"1 qid:3 1:0.5 3:-2\n-1 qid:3\n2 qid: -4 2:1e3\n",
    "blanks": b" 1\t1: 0.5   3:-2 \t\n-1 \n\t2 2:1e3\n",
    "signs": b"+1 1:+.5 3:-2E+0\n-1.0\n0.2e1 002:1000.\n",
    "unsorted": b"1 3:-2 1:0.5\n-1\n2 2:1e3\n",
    "zero-based": b"1 0:0.5 2:-2\n-1\n2 1:1e3\n",
    "gzip": gzip.compress(CLEAN),
    "bzip2": bz2.compress(CLEAN),
    "xz": lzma.compress(CLEAN),
}


@pytest.fixture
def read(tmp_path):
    def read(content, *arguments, **options):
        (tmp_path / "rows.txt").write_bytes(content)
        return load_svmlight(tmp_path / "rows.txt", *arguments, **options)

    return read


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_forms_of_one_file(content, read):
    X, y = read(content)
    assert isinstance(X, sparse.csr_matrix)
    assert X.has_canonical_format
    assert (X.toarray().tolist(), y.tolist()) == (ROWS, LABELS)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
@pytest.mark.parametrize("form", ["clean", "gzip"])
def test_pipe(form, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[FORMS[form]])
    writer.start()
    X, _ = load_svmlight(tmp_path / "pipe")
    writer.join()
    assert X.toarray().tolist() == ROWS


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("piece", [1 << 25, 70_000])
def test_agrees_with_scikit_learn(zero_based, piece, read, monkeypatch):
    monkeypatch.setattr(sparse_text, "_PIECE_BYTES", piece)
    rng = np.random.default_rng(0)
    file = io.BytesIO()
    rows = sparse.random(3000, 200, 0.05, "csr", random_state=0, data_rvs=rng.standard_cauchy)
    dump_svmlight_file(rows, rng.normal(size=3000), file, zero_based=zero_based)
    content = file.getvalue().replace(b"7\n", b"7 # 1:1\n\n")  # gaps for the chunks to close
    X, y = read(content)
    expected, labels = load_svmlight_file(io.BytesIO(content))
    assert X.shape == expected.shape
    assert (expected != X).nnz == 0
    np.testing.assert_array_equal(y, labels)
    line = content.count(b"\n") + 1
    with pytest.raises(ValueError, match=f"line {line}: "):
        read(content + b"bad\n" + content + b"bad\n")


def test_numbers_are_rounded_correctly(read):
    rng = np.random.default_rng(0)
    words = [
        *("9007199254740993", "18446744073709551617", "1e22", "1e23", "4.9e-324", "1e-310"),
        *("1e-999", "0e999", "1.7976931348623157e308", "0." + "0" * 400 + "1e401", "1" * 300),
        *("1e-" + "9" * 30, "0." + "0" * 400 + "1", "0" * 30 + "7"),
        *(f"{x:.{rng.integers(1, 21)}g}" for x in np.exp(rng.normal(0, 30, 5000))),
        *(f"{x:.{rng.integers(0, 21)}f}" for x in rng.normal(0, 1000, 5000)),
    ]
    X, y = read("".join(f"{word} 1:{word}\n" for word in words).encode())
    assert X.data.tolist() == y.tolist() == [float(word) for word in words]


BAD_LINES = {
    "cat 1:2": "the label is 'cat', not a finite number",
    "1,2 1:2": "the label is '1,2'",
    "3,8,11 1:2": "several labels",
    "1:2 3:4": "the row has no label",
    "1 3 4 5": "'3' is not index:value",
    "1 -1:2": "'-1:2' is not index:value",
    "1 1.5:2": "'1.5:2' is not index:value",
    "1 :2": "':2' is not index:value",
    "1 1:": "the value of feature 1 is missing",
    "1 1: 2:3": "the value of feature 1 is '2:3'",
    "1 1:0,5": "decimals take a point",
    "1 1:nan": "the value of feature 1 is 'nan'",
    "1 1:-inf": "not a finite number",
    "1 1:1e999": "not a finite number",
    "1 1:1" + "0" * 400: r"0\.\.\.', not a finite number",
    "1 1:1e": "not a finite number",
    "1 1:.": "not a finite number",
    "1 1:0x10": "not a finite number",
    "1 1:2\0": r"'2\\x00'",
    "1 2:1 1:1 2:1": "feature 2 is given twice",
    "1 2147483647:1": "above 2147483646",
    "1 4294967297:1": "above 2147483646",
    "1 18446744073709551617:1": "above 2147483646",
    "1 qid:x 1:1": "the qid is 'x'",
}


@pytest.mark.parametrize(("line", "cause"), BAD_LINES.items(), ids=range(len(BAD_LINES)))
@pytest.mark.parametrize("ending", ["", "\r\n1 1:1\n"])
def test_bad_line_names_file_line_and_cause(line, cause, ending, read):
    with pytest.raises(ValueError, match=rf"rows\.txt: .* line 3: .*{cause}"):
        read(f"1 1:1\r\n\n{line}{ending}".encode())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b"# nothing\n\n", "no rows"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (b"PK\3\4", "zip archive"),
        *((FORMS[form][:-9], "cut or corrupt") for form in ("gzip", "bzip2", "xz")),
        *((FORMS[form][:12] + bytes(50), "cut or corrupt") for form in ("gzip", "bzip2", "xz")),
    ],
)
def test_bad_file(content, cause, read):
    with pytest.raises(ValueError, match=rf"rows\.txt.*{cause}"):
        read(content)


def test_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(sparse_text, "_PIECE_BYTES", 100)
    monkeypatch.setattr(sparse_text, "_MAX_LINE_BYTES", 1000)
    with pytest.raises(ValueError, match="the limit"):
        read(bytes(2000))


def test_n_features(read):
    assert read(CLEAN, 5, zero_based=False)[0].shape == (3, 5)
    assert read(CLEAN, zero_based=True)[0].shape == (3, 4)
    with pytest.raises(ValueError, match="uses index 3, but n_features=2"):
        read(CLEAN, 2)
    with pytest.raises(ValueError, match="n_features must be"):
        read(CLEAN, 2.5)


@pytest.mark.filterwarnings("error")
def test_plain_width_settles_the_numbering_or_warns(read):
    assert read(b"1 0:7 1:1\n", 3)[0].toarray().tolist() == [[7, 1, 0]]
    assert read(b"1 1:1 3:2\n", 3)[0].toarray().tolist() == [[1, 0, 2]]
    assert read(b"1 1:1 2:2\n", 3, zero_based=True)[0].toarray().tolist() == [[0, 1, 2]]
    with pytest.warns(UserWarning, match="may be zero-based or one-based.*zero_based="):
        assert read(b"1 1:1 2:2\n", 3)[0].toarray().tolist() == [[1, 2, 0]]


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="an older scikit-learn")
def test_sparse_arrays_remember_their_numbering_too(read):
    with sklearn.config_context(sparse_interface="sparray"):
        X, y = read(b"1 0:7 2:2\n-1 1:1\n1 0:5\n")
        assert isinstance(X, sparse.csr_array)
        assert X.sum(axis=0).tolist() == [12, 1, 2]
        width = SVC().fit(X[:2], y[:2]).n_features_in_
        assert read(b"1 1:1\n", width)[0].toarray().tolist() == [[0, 1, 0]]


def test_test_file_is_numbered_like_the_training_file(read):
    with_zero, without = b"1 0:7 1:1 2:2\n", b"1 1:1 2:2\n"
    train, _ = read(with_zero)
    for width in (train.shape[1], train[[0]].shape[1], pickle.loads(pickle.dumps(train)).shape[1]):
        assert read(without, width)[0].toarray().tolist() == [[0, 1, 2]]
    train, _ = read(without)
    with pytest.warns(UserWarning, match="index 0"):
        assert read(with_zero, train.shape[1])[0].toarray().tolist() == [[1, 2]]


@pytest.mark.parametrize("format", ["fastklr", "libsvm"])
def test_numbering_travels_with_a_saved_model(format, read, tmp_path):
    file = io.BytesIO()
    dump_svmlight_file(*blobs(features=3), file, zero_based=True)
    save(SVC().fit(*read(file.getvalue())), tmp_path / "model", format)
    X, _ = read(b"1 1:1 2:2\n", load(tmp_path / "model").n_features_in_)
    assert X.toarray().tolist() == [[0, 1, 2]]


def test_huge_index_costs_no_memory(read, monkeypatch):
    monkeypatch.setattr(sparse_text, "_PIECE_BYTES", 1000)
    tracemalloc.start()
    X, y = read(b"1 2000000000:1\n-1 1:1\n")
    predictions = SVC(gamma=1).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert X.shape == (2, 2_000_000_000)
    assert predictions.tolist() == [1, -1]
    assert peak < 1 << 22


def reference_rows(text):
    """The format's rules, by the shortest route; raises ValueError for bad text."""
    rows = []
    for line in text.replace("\r", "\n").split("\n"):
        if words := line.split("#")[0].replace(": ", ":").split():
            pairs = [word.split(":") for word in words[1:]]
            row = {int(index): float(value) for index, value in pairs if index.isdigit()}
            numbers = [float(words[0]), *row.values()]
            if len(row) < len(pairs) or max(row, default=0) > 2**31 - 2 or np.isinf(numbers).any():
                raise ValueError
            rows.append((numbers[0], sorted(row.items())))
    return rows


def test_mutated_text_is_read_as_the_reference_reads_it():
    rng = np.random.default_rng(0)
    outcomes = []
    for _ in range(4000):
        characters = list("1 1:0.5 30:-2e1\n-1 4:.25 2:7 # c\r\n+2 0:1e-3")
        for place in rng.integers(len(characters), size=rng.integers(1, 4)):
            characters[place] = rng.choice([*"0123456789.:+-eE#\n\r x", "", "99999"])
        text = "".join(characters).replace(":  ", ": ").replace(":  ", ": ")
        try:
            expected = reference_rows(text)
        except ValueError:
            with pytest.raises(ValueError, match=r"^line \d+: "):
                sparse_text.parse_rows(text.encode())
            outcomes.append(False)
            continue
        X, labels, _ = sparse_text.parse_rows(text.encode())
        entries = list(zip(X.indices.tolist(), X.data.tolist(), strict=True))
        found = [(y, entries[X.indptr[i] : X.indptr[i + 1]]) for i, y in enumerate(labels[:, 0])]
        assert found == expected, text
        outcomes.append(True)
    assert 0.1 < np.mean(outcomes) < 0.9


@pytest.mark.parametrize("digits", [6, 17])
def test_writer_agrees_with_printf(digits, monkeypatch):
    monkeypatch.setattr(sparse_text, "_NUMBERS_PER_WRITE", 500)
    rng = np.random.default_rng(0)
    numbers = np.append(rng.normal(size=2000) * np.exp(rng.normal(0, 20, 2000)), [999999, 1e6, -3])
    file = io.BytesIO()
    column = numbers[:, np.newaxis]
    sparse_text.write_rows(file, column, column, digits=(17, digits), first_index=4)
    assert file.getvalue().decode() == "".join(f"{x:.17g} 4:{x:.{digits}g} \n" for x in numbers)
