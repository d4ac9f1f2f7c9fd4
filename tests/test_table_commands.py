"""`fastklr fit`, `predict`, `evaluate` and `info`, and their files in Python."""

import json
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file, load_iris
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastklr
from tests.tables import (
    QUICK,
    as_text,
    changed,
    customers,
    fail,
    orders,
    spawn,
    succeed,
    with_column,
    write,
)

ROWS = changed(customers(120), 1, lambda cell, n: cell if n % 15 else "")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and links")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    data, model = write(folder / "data.csv", ROWS), folder / "model"
    succeed("fit", data, "-o", model, *QUICK)
    return model, data


def probabilities(*arguments):
    return np.array([row[1:] for row in succeed("predict", *arguments, "--proba").rows[1:]], float)


@pytest.mark.parametrize("kind", ["klr", "svc", "logistic", "linear-svc"])
def test_tuned_model_equals_a_pipeline_built_by_hand(kind, fitted, tmp_path):
    data, path = fitted[1], tmp_path / "model"
    result = succeed(
        "fit", data, "--model", kind, "-o", path, *["--gamma", "variance"] * (kind == "klr")
    )
    assert "chosen by cross-validation" in result.out
    assert "Cross-validated log loss" in result.out
    assert "100%" in result.err
    assert json.loads(succeed("info", path, "--json").out)["cross_validation"]["accuracy"] > 0.8

    frame, loaded = pd.read_csv(data), fastklr.load(path)
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, ["weight_kg", "income"]), (OneHotEncoder(), ["region"])
    )
    by_hand = make_pipeline(columns, clone(loaded[-1])).fit(frame, frame["churn"])
    method = "raw_decision_function" if kind == "svc" else "decision_function"
    scores = [getattr(each[-1], method)(each[:-1].transform(frame)) for each in (loaded, by_hand)]
    np.testing.assert_allclose(*scores, atol=0.02)
    assert succeed("predict", path, data).rows[1:] == [[label] for label in loaded.predict(frame)]
    if kind == "linear-svc":
        assert "no class probabilities" in fail("predict", path, data, "--proba")


def test_loaded_file_takes_raw_columns_in_many_forms(fitted, tmp_path):
    model, frame, expected = fastklr.load(fitted[0]), pd.read_csv(fitted[1]), probabilities(*fitted)
    for X in (
        frame,
        frame[frame.columns[::-1]].assign(other=1),
        frame.convert_dtypes(),
        frame.astype({"region": "category"}),
        pd.read_csv(fitted[1], dtype=str),
        frame.to_dict("list"),
        frame.to_numpy(),
        frame.drop(columns="churn").to_numpy().tolist(),
    ):
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-8)
    fastklr.save(pickle.loads(pickle.dumps(model)), tmp_path / "again")
    np.testing.assert_array_equal(probabilities(tmp_path / "again", fitted[1]), expected)
    with pytest.raises(ValueError, match="no column 'income'"):
        model.predict(frame.drop(columns="income"))
    with pytest.raises(ValueError, match="row 0, column 'income'"):
        model.predict(frame.assign(income=np.inf))
    with pytest.warns(UserWarning, match="such as 'west'"):
        model.predict(frame.assign(region="west"))


def test_pandas_reading_of_codes_and_labels_matches_the_file(tmp_path):
    rows = with_column(ROWS, "zip", lambda n: ["00123", "04500", "None"][n % 3])
    rows = changed(rows, 4, lambda cell, _: "+10" if cell == "yes" else "9")
    data = write(tmp_path / "data.csv", rows)
    succeed("fit", data, "-o", tmp_path / "model", "--text", "zip", *QUICK)
    model, frame = fastklr.load(tmp_path / "model"), pd.read_csv(data)
    assert model.classes_.tolist() == [9, 10]
    assert model.score(frame, frame["churn"]) > 0.85
    np.testing.assert_allclose(
        model.predict_proba(frame), probabilities(tmp_path / "model", data), atol=1e-8
    )


def test_many_categories_are_sparse(tmp_path):
    rows = [["x", "city", "y"]] + [[n % 7, f"c{n % 300}", n % 2] for n in range(900)]
    data = write(tmp_path / "data.csv", rows)
    succeed("fit", data, "-o", tmp_path / "model", "-C", 100, "--gamma", 0.1, "--folds", 2)
    assert fastklr.load(tmp_path / "model")[-1].support_vectors_.nnz <= 2 * 900
    assert "Accuracy: 1.0000" in succeed("evaluate", tmp_path / "model", data).out


def test_predict_matches_columns_by_name(fitted, tmp_path):
    shuffled = [[row[2], "note", row[1], row[0]] for row in ROWS]
    data = write(tmp_path / "new.csv", shuffled)
    np.testing.assert_array_equal(probabilities(fitted[0], data), probabilities(*fitted))
    assert "no column 'churn'" in fail("evaluate", fitted[0], data)
    write(data, [row[1:] for row in ROWS])
    assert "no column 'weight_kg'" in fail("predict", fitted[0], data)
    write(data, changed(ROWS, 2, lambda cell, n: "west" if n < 3 else cell))
    result = succeed("predict", fitted[0], data)
    assert len(result.rows) == len(ROWS)
    assert "3 cells of a category unknown to the model, such as 'west'" in result.err
    assert "Filled 8 empty cells" in result.err


def test_text_is_not_written_as_a_formula(tmp_path):
    notes = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "\t=1", "x\r=1", "-1.5", "plain"]
    rows = changed(ROWS, 3, lambda cell, _: "=A1" if cell == "yes" else cell)
    text = as_text(with_column(rows, "=note", lambda n: notes[n % 8]), quoting=1)
    data, model = write(tmp_path / "data.csv", text), tmp_path / "model"
    succeed("fit", data, "-o", model, *QUICK)
    written = succeed("predict", model, data, "--keep", "=note").rows
    assert [row[0] for row in written[:9]] == [
        *("'=note", "'=1+1", "'@SUM(A1)", "'+cmd|x", "'-2+3", "'\t=1", "x\n=1", "-1.5", "plain")
    ]
    assert {row[1] for row in written[1:]} == {"'=A1", "no"}
    assert ["=A1"] in succeed("predict", model, data, "--verbatim").rows


@pytest.mark.parametrize("classes", [2, 3])
def test_evaluate_agrees_with_scikit_learn(classes, tmp_path):
    frame = load_iris(as_frame=True).frame.query(f"target >= {3 - classes}").iloc[:-9, [0, 1, 4]]
    data, path = tmp_path / "iris.csv", tmp_path / "model"
    frame.to_csv(data, index=False)
    succeed("fit", data, "-o", path, *QUICK)
    found = json.loads(succeed("evaluate", path, data, "--json").out)
    model, y = fastklr.load(path), frame["target"]
    predicted, chances = model.predict(frame), model.predict_proba(frame)
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, predicted))
    assert found["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(y, predicted)
    )
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, chances))
    assert found["confusion_matrix"] == metrics.confusion_matrix(y, predicted).tolist()
    by_class = [[each[key] for each in found["classes"]] for key in ("precision", "recall", "f1")]
    expected = metrics.precision_recall_fscore_support(y, predicted, average=None)
    np.testing.assert_allclose(by_class, expected[:3])
    if classes == 2:
        assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(y, chances[:, 1]))
        brier = metrics.brier_score_loss(y == 2, chances[:, 1])
        assert found["brier_score"] == pytest.approx(brier)
    assert "Confusion matrix" in succeed("evaluate", path, data, "--plot", tmp_path / "a.PNG").out
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")


def test_evaluate_counts_unknown_labels_as_errors(fitted, tmp_path):
    rows = changed(ROWS, 3, lambda cell, n: "$\\bad\x1b[2J$" if n < 4 else "" if n < 6 else cell)
    data = write(tmp_path / "new.csv", rows)
    found = json.loads(succeed("evaluate", fitted[0], data, "--json").out)
    matrix = np.array(found["confusion_matrix"])
    assert (found["rows"], matrix[2].sum(), matrix[2, 2]) == (118, 4, 0)
    assert found["accuracy"] == matrix.trace() / 118
    result = succeed("evaluate", fitted[0], data, "--plot", tmp_path / "a.svg")
    assert "\x1b" not in result.out + result.err
    assert "the model predicts 'no', 'yes'" in fail("evaluate", *fitted, "--target", "region")


def test_sparse_format(tmp_path):
    text = "".join(
        f"{'+1' if label == 'yes' else '-1'} 1:{weight} 3:{income} {4 + len(region)}:1\n"
        for weight, income, region, label in customers(120)[1:]
    )
    data, path = write(tmp_path / "data", text), tmp_path / "model"
    succeed("fit", data, "-o", path, *QUICK)
    assert {row[0] for row in succeed("predict", path, data).rows[1:]} == {"+1", "-1"}
    model, (X, y) = fastklr.load(path), fastklr.load_svmlight(data)
    np.testing.assert_allclose(model[0].transform(X)[:, :2].std(axis=0), 1)
    accuracy = json.loads(succeed("evaluate", path, data, "--json").out)["accuracy"]
    assert accuracy == model.score(X, y) == model.score(X.toarray(), y) > 0.85
    wider = write(tmp_path / "wider", text.replace("\n", " 2000000000:5\n"))
    np.testing.assert_array_equal(probabilities(path, wider), probabilities(path, data))
    succeed("fit", write(wider, text + "+1 2000000000:5\n"), "-o", path, *QUICK)
    assert "line 121" in fail("fit", write(wider, text + "+1 2:x\n"), "-o", path)


@pytest.mark.parametrize("file_format", ["fastklr", "libsvm"])
def test_models_saved_from_python_work_too(file_format, tmp_path):
    X, y = load_iris(return_X_y=True, as_frame=True)
    table, sparse, path = tmp_path / "iris.csv", tmp_path / "iris.svm", tmp_path / "model"
    X.assign(kind=y).to_csv(table, index=False)
    dump_svmlight_file(X, y, str(sparse), zero_based=False)
    for model in (fastklr.SVC().fit(X, y), fastklr.SVR().fit(X, y)):
        fastklr.save(model, path, file_format)
        assert f"Support vectors: {len(model.support_)}" in succeed("info", path).out
        for data in (table, sparse):
            found = np.array(succeed("predict", path, data).rows[1:], float)
            np.testing.assert_allclose(found[:, 0], model.predict(X), atol=1e-3)
            scores = json.loads(succeed("evaluate", path, data, "--json").out)
            score = scores.get("accuracy", scores.get("r2"))
            assert score == pytest.approx(model.score(X, y), abs=1e-3)


def test_mistakes_on_the_command_line(fitted, tmp_path):
    (model, data), out = fitted, tmp_path / "out"
    for cause, *arguments in (
        ("required: COMMAND",),
        ("required: -o", "fit", data),
        ("not a positive number", "fit", data, "-o", out, "-C", "nan"),
        ("has none", "fit", data, "-o", out, "--model", "logistic", "--gamma", 1),
        ("does not exist", "fit", data, "-o", out / "model"),
        ("is a folder", "fit", data, "-o", tmp_path),
        ("two roles", "fit", data, "-o", out, "--ignore", "churn"),
        ("No such file", "predict", model, out),
        ("data.csv", "predict", data, model),
        ("must end in", "evaluate", model, data, "--plot", out),
    ):
        assert cause in fail(*arguments)
    assert not os.listdir(tmp_path)


@posix_only
def test_no_input_or_earlier_output_is_lost(fitted, tmp_path):
    model, data = fitted[0], write(tmp_path / "data.csv", ROWS)
    (tmp_path / "link").symlink_to(data)
    for arguments in (
        ("fit", data, "-o", data),
        ("fit", data, "-o", tmp_path / "link"),
        ("predict", model, data, "-o", data),
        ("predict", model, data, "-o", model),
        ("evaluate", model, data, "--plot", data),
    ):
        assert "would overwrite the input" in fail(*arguments)
    faulty = write(tmp_path / "faulty.csv", ROWS + ROWS[1:] * 300 + [["x", 1, "north", "no"]])
    assert "line 36122" in fail("predict", model, faulty, "-o", data)
    assert data.read_bytes().decode() == as_text(ROWS)
    assert sorted(os.listdir(tmp_path)) == ["data.csv", "faulty.csv", "link"]


def test_commands_start_without_scikit_learn(fitted, tmp_path):
    data, learned = tmp_path / "orders.csv", tmp_path / "model"
    orders().drop(columns="late").to_csv(data, index=False)
    succeed("fit", data, "-o", learned, "--folds", 2, "--kernel", "rbf")
    code = (
        "import sys; from fastklr._commands.main import main\n"
        "for model, data in (sys.argv[1:3], sys.argv[3:]):\n"
        "    assert not any(map(main, [['predict', model, data], ['evaluate', model, data], "
        "['info', model]]))\n"
        "assert not {'sklearn', 'scipy', 'pandas', 'matplotlib'} & set(sys.modules)"
    )
    arguments = [sys.executable, "-c", code, *fitted, learned, data]
    subprocess.run(arguments, check=True, capture_output=True)


def test_pipes(fitted, tmp_path):
    with spawn("predict", fitted[0], "-", stdin=subprocess.PIPE) as process:
        out, _ = process.communicate(fitted[1].read_bytes())
    assert out.decode() == succeed("predict", *fitted).out
    data = write(tmp_path / "long.csv", ROWS + ROWS[1:] * 400)
    with spawn("predict", fitted[0], data, "--proba") as process:
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert process.stderr.read() == b""


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_interruption_leaves_the_earlier_output(stop, fitted, tmp_path):
    out = write(tmp_path / "out.csv", "earlier")
    with spawn("predict", fitted[0], "-", "-o", out, stdin=subprocess.PIPE) as process:
        process.stdin.write(as_text(ROWS + ROWS[1:] * 200).encode())  # more than a pipe holds
        process.stdin.flush()
        process.send_signal(stop)
        _, err = process.communicate()
    assert process.returncode == 128 + stop
    assert err.count(b"\n") <= 1
    assert os.listdir(tmp_path) == ["out.csv"]
    assert out.read_text() == "earlier"
