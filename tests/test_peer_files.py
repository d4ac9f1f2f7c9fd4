"""The model files of LIBSVM and LIBLINEAR, in both directions."""

import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import fastklr
from fastklr import SVC, load, load_svmlight, save
from tests.file_helpers import FIXTURES, labelled, outputs, predicted, theirs, valued, write_data
from tests.helpers import blobs

LABELS = {"signs": [-1, 1], "rising": [2, 7], "falling": [7, 2], "many": [5, -2, 9, 0]}
each_order = pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_peer_agrees(model, family, X, y):
    """The peer predicts from the file "model" what `model` does, but for tied votes."""
    write_data("data", X, y)
    expected = predicted(theirs, family, "data", "model")
    if not hasattr(model, "decision_function"):
        np.testing.assert_allclose(model.predict(X), expected, rtol=1e-9, atol=1e-9)
    elif hasattr(model, "predict_proba"):
        table = predicted(theirs, family, "data", "model", probability=True)
        # For many classes LIBSVM stops its iteration early.
        error = 5e-3 if family == "svm" and table.shape[1] > 3 else 1e-6
        np.testing.assert_allclose(model.predict_proba(X), table[:, 1:], atol=error)
        clear = np.diff(np.sort(table[:, 1:]))[:, -1] > 2 * error
        np.testing.assert_array_equal(model.predict(X)[clear], table[clear, 0])
    else:
        scores, clear = model.decision_function(X), np.ones(len(X), bool)
        if scores.ndim == 1:
            clear = np.abs(scores) > 1e-9
        elif family == "svm":
            clear = np.diff(np.sort(scores.round()))[:, -1] > 0
        assert clear.mean() > 0.8
        np.testing.assert_array_equal(model.predict(X)[clear], expected[clear])


def check_export(model, family, X, y):
    format = "libsvm" if family == "svm" else "liblinear"
    save(model, "model", format)
    for method, values in outputs(load("model"), X).items():
        if hasattr(model, method) and not (method == "decision_function" and family == "svm"):
            np.testing.assert_allclose(values, getattr(model, method)(X), rtol=1e-9, atol=1e-9)
    assert_peer_agrees(model, family, X, y)


def check_import(family, flags, X, y):
    theirs(f"{family}-train", *flags.split(), write_data("data", X, y), "model")
    model = load("model")
    assert_peer_agrees(model, family, X, y)
    # It survives each format, and the peer cannot tell our copy from its own file.
    before = predicted(theirs, family, "data", "model")
    save(model, "model")
    save(load("model"), "model", "libsvm" if family == "svm" else "liblinear")
    np.testing.assert_allclose(predicted(theirs, family, "data", "model"), before, rtol=1e-12)


@each_order
@pytest.mark.parametrize("flags", ["-t 0", "-t 1 -d 2 -r 1 -b 1", "-s 1", "-t 3 -g 0.01", "-b 1"])
def test_libsvm_classifier_is_read(flags, labels):
    check_import("svm", flags, *labelled(labels))


@pytest.mark.parametrize("flags", ["-s 2", "-s 3 -b 1", "-s 4 -t 0"])
def test_libsvm_model_without_classes_is_read(flags):
    check_import("svm", flags, *valued())


@each_order
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SVC", {"kernel": "linear"}),
        ("SVC", {"kernel": "poly", "coef0": 1, "probability": True}),
        ("SVC", {"kernel": "sigmoid", "gamma": 0.01}),
        ("NuSVC", {"probability": True}),
    ],
)
def test_libsvm_reads_our_classifier(name, options, labels):
    X, y = labelled(labels)
    model = getattr(fastklr, name)(tol=1e-9, **options).fit(sparse.csr_matrix(X), y)
    check_export(model, "svm", X, y)


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "OneClassSVM", "KernelLogisticRegression"])
def test_libsvm_reads_our_other_models(name):
    X, y = labelled([3, 1]) if name == "KernelLogisticRegression" else valued()
    check_export(getattr(fastklr, name)(tol=1e-12).fit(X, y), "svm", X + 0.01, y)


@each_order
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_linear_kernel_far_from_the_origin(labels, form):
    X, y = labelled(labels)
    X[:, :3] += 1e8
    model = SVC(kernel="linear").fit(form(X), y)
    save(model, "model", "libsvm")
    assert_peer_agrees(model, "svm", X, y)


@each_order
def test_precomputed_kernel(labels):
    X, y = labelled(labels, 40)
    K = X @ X.T + 1
    write_data("data", np.column_stack([np.arange(1, 41), K]), y, first_index=0)
    model = SVC(kernel="precomputed", C=100).fit(K, y)
    save(model, "model", "libsvm")
    np.testing.assert_allclose(load("model").decision_function(K), model.decision_function(K))
    assert np.mean(predicted(theirs, "svm", "data", "model") == model.predict(K)) > 0.9
    theirs("svm-train", "-t", 4, "-c", 100, "data", "model")
    assert np.mean(predicted(theirs, "svm", "data", "model") == load("model").predict(K)) > 0.9


@each_order
@pytest.mark.parametrize("flags", ["-s 0", "-s 1 -B 2", "-s 4 -B 1", "-s 5 -B 0", "-s 6 -B 1"])
def test_liblinear_classifier_is_read(flags, labels):
    check_import("linear", flags, *labelled(labels))


@pytest.mark.parametrize("flags", ["-s 11 -B 3", "-s 12", "-s 13 -B 1"])
def test_liblinear_regressor_is_read(flags):
    check_import("linear", flags, *valued())


@pytest.mark.parametrize(
    ("name", "options", "labels"),
    [
        ("LogisticRegression", {}, [2, 7]),
        ("LogisticRegression", {"multi_class": "ovr"}, [5, -2, 9]),
        ("Perceptron", {"max_iter": 20}, [5, -2, 9]),
        ("LinearSVC", {"fit_intercept": False}, [-1, 1]),
        ("LinearSVC", {"penalty": "l1"}, [5, -2, 9]),
        ("LinearSVC", {"multi_class": "crammer_singer"}, [2, 7]),
        ("LinearSVC", {"multi_class": "crammer_singer"}, [5, -2, 9]),
        ("LinearSVR", {}, [5, -2, 9]),
        ("SVC", {"kernel": "linear"}, [2, 7]),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_liblinear_reads_our_model(name, options, labels, form):
    X, y = labelled(labels)
    check_export(getattr(fastklr, name)(**options).fit(form(X), y), "linear", X, y)


@pytest.mark.parametrize("path", sorted((FIXTURES / "peers").glob("*.model")), ids=lambda p: p.stem)
def test_file_that_a_peer_wrote(path):
    model = load(path)
    X, _ = load_svmlight(FIXTURES / "peers" / "rows.txt")
    np.testing.assert_allclose(model.predict(X), np.loadtxt(path.with_suffix(".out")), rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "options", "labels", "format", "reason"),
    [
        ("SVC", {"kernel": "laplacian"}, [0, 1], "libsvm", "no laplacian kernel"),
        ("SVC", {"kernel": lambda a, b: a @ b.T}, [0, 1], "libsvm", "no callable kernel"),
        ("SVC", {}, ["a", "b"], "libsvm", "32-bit integers, and 'a' is not"),
        ("SVC", {}, [0, 2**31], "libsvm", "32-bit integers"),
        ("KernelLogisticRegression", {}, [0, 1, 2], "libsvm", "softmax"),
        ("LinearSVC", {}, [0, 1], "libsvm", "format='liblinear'"),
        ("SVC", {}, [0, 1], "liblinear", "format='libsvm'"),
        ("SVC", {"kernel": "linear"}, [0, 1, 2], "liblinear", "one-vs-one"),
        ("SVC", {"kernel": "linear", "probability": True}, [0, 1], "liblinear", "probabilities"),
        ("LogisticRegression", {}, [0, 1, 2], "liblinear", "softmax"),
    ],
)
def test_model_that_the_format_cannot_hold(name, options, labels, format, reason):
    model = getattr(fastklr, name)(**options).fit(*labelled(labels, 30))
    with pytest.raises(ValueError, match=f"{format} format cannot hold this model: .*{reason}"):
        save(model, "model", format)
    assert os.listdir() == []


SVM = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 2
rho 0.25
label 4 3
probA -2
probB 0.5
nr_sv 1 1
SV
1 1:1 2:2
-1 2:-1
"""
LINEAR = "solver_type L2R_LR\nnr_class 2\nlabel 3 4\nnr_feature 2\nbias 2\nw\n1 \n-2 \n0.25 \n"


def load_text(text):
    with open("model", "w", encoding="utf-8", newline="") as file:
        file.write(text)
    return load("model")


@pytest.mark.parametrize("edit", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\n"])
def test_features_that_the_model_lacks(edit):
    """They count in a kernel's distance, and a linear model drops them."""
    X = np.array([[1.0, 2, 3]])
    svm, linear = load_text(edit(SVM)), load_text(edit(LINEAR))
    for rows in (X, sparse.csr_matrix(X)):
        assert svm.raw_decision_function(rows) == pytest.approx(np.exp(-4.5) - np.exp(-9.5) - 0.25)
        assert linear.decision_function(rows) == pytest.approx(2.5)
    assert linear.decision_function(sparse.csr_matrix([[1.0]])) == pytest.approx(-1.5)
    with pytest.raises(ValueError, match="1 features, but the model uses 2"):
        svm.predict([[1.0]])
    with pytest.raises(ValueError, match="NaN"):
        linear.predict([[1.0, 2, np.nan]])
    with pytest.raises(ValueError, match="features"):  # a new fit knows its width
        svm.fit(*labelled([0, 1], 30)).predict(np.ones((1, 6)))


@pytest.mark.parametrize("text", [SVM, LINEAR], ids=["libsvm", "liblinear"])
def test_every_cut_that_shows_is_refused(text):
    last_line = text.rindex("\n", 0, -1) + 1
    for size in [*range(last_line + 1), *([last_line + 1, len(text) - 2] if text is SVM else [])]:
        with pytest.raises(ValueError, match="model: the model file is cut short"):
            load_text(text[:size])


@pytest.mark.parametrize("text", [SVM, LINEAR], ids=["libsvm", "liblinear"])
@pytest.mark.parametrize("dropped", ["\n", "\n "])
def test_whole_file_without_its_last_newline(text, dropped):
    X = np.array([[1.0, 2], [-1, 0.5]])
    with pytest.warns(UserWarning, match="model lacks its last newline"):
        model = load_text(text.rstrip(dropped))
    np.testing.assert_array_equal(model.decision_function(X), load_text(text).decision_function(X))


def test_last_vector_that_lost_features_is_refused():
    save(fastklr.SVC().fit(*blobs(60, 4)), "model", "libsvm")
    text = Path("model").read_text()
    with pytest.raises(ValueError, match="cut short"):
        load_text(text[: text.rindex(" 4:")])


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        (SVM, "total_sv 2", "total_sv 2000000000", "cut short"),
        (SVM, "total_sv 2", "total_sv 1", "inconsistent: it has 2 rows, not 1"),
        (SVM, "total_sv 2", "total_sv -1", "whole numbers from 0"),
        (SVM, "nr_class 2", "nr_class 2000000000", "rho has 1 values"),
        (SVM, "nr_class 2", "nr_class 0", "whole numbers from 1"),
        (SVM, "nr_sv 1 1", "nr_sv 2 1", "nr_sv does not sum"),
        (SVM, "label 4 3", "label 4 4", "listed twice"),
        (SVM, "rho 0.25", "rho nan", "NaN"),
        (SVM, "rho 0.25", "rho x", "corrupt: rho"),
        (SVM, "gamma 0.5\n", "", "lacks gamma"),
        (SVM, "gamma 0.5", "gamma -1", "gamma is out of range"),
        (SVM, "probB 0.5\n", "", "lacks probB"),
        (SVM, "rbf", "precomputed", "0:serial"),
        (SVM, "rbf", "cubic", "not a known kernel_type"),
        (SVM, "SV\n", "C 1\nSV\n", "corrupt: line 11 starts with 'C'"),
        (SVM, "-1 2:-1", "-1 2:x", "corrupt: line 13: the value of feature 2"),
        (LINEAR, "nr_feature 2", "nr_feature 2000000000", "cut short"),
        (LINEAR, "-2 \n", "-2 3\n", "corrupt: line 8"),
        (LINEAR, "-2 \n", "-2 1:3\n", "corrupt"),
        (LINEAR, "0.25", "1e308", "intercepts has NaN or infinity"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_file_is_named_and_costs_nothing(text, old, new, cause):
    load_text(text)
    tracemalloc.start()
    with pytest.raises(ValueError, match=cause):
        load_text(text.replace(old, new))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_huge_index_in_a_vector():
    model = load_text(SVM.replace("2:-1", "2000000000:-1"))
    assert model.predict(sparse.csr_matrix([[1.0, 2]])).tolist() == [4]


@pytest.mark.parametrize("path", sorted((FIXTURES / "peers").glob("*.model")), ids=lambda p: p.stem)
def test_mutated_file(path):
    """It is refused, or it gives a model that predicts. FUZZ_ROUNDS makes the search longer."""
    rng = np.random.default_rng(0)
    X, _ = load_svmlight(FIXTURES / "peers" / "rows.txt")
    original = [line.split() for line in path.read_text().splitlines()]
    strange = ["", "0", "1", "2", "3", "-1", "2147483647", "1e308", "nan", "\n", "#", "0:1", "9:1"]
    strange += ["linear", "precomputed", "one_class", "nu_svr", "c_svc", "MCSVM_CS", "ONECLASS_SVM"]
    refused = 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 100))):
        lines = [list(words) for words in original]
        for _ in range(rng.integers(1, 3)):
            words = lines[rng.integers(min(len(lines), 14))]
            words[rng.integers(len(words))] = rng.choice(strange)
        try:
            model = load_text("".join(" ".join(words) + "\n" for words in lines))
            assert len(model.predict(X)) == X.shape[0]
        except ValueError:
            refused += 1
    assert refused > 0


def test_a_refitted_liblinear_model_is_written_with_its_new_intercept(tmp_path):
    X, y = np.arange(8.0)[:, np.newaxis], np.arange(8) // 4
    path = tmp_path / "model"
    fastklr.save(fastklr.LinearSVC(fit_intercept=False).fit(X, y), path, format="liblinear")
    model = fastklr.load(path).set_params(fit_intercept=True).fit(X, y)
    fastklr.save(model, path, format="liblinear")
    np.testing.assert_allclose(fastklr.load(path).decision_function(X), model.decision_function(X))


def test_densify_keeps_the_numbering_of_a_zero_based_file(tmp_path):
    (tmp_path / "train").write_text("1 0:1 2:1\n-1 1:1\n")
    (tmp_path / "test").write_text("-1 1:1\n")
    model = fastklr.LinearSVC().fit(*fastklr.load_svmlight(tmp_path / "train")).sparsify().densify()
    X, _ = fastklr.load_svmlight(tmp_path / "test", n_features=model.n_features_in_)
    assert X.toarray().tolist() == [[0, 1, 0]]
