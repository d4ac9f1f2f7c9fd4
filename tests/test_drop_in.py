"""The commands that stand in for LIBSVM's and LIBLINEAR's, against the real ones."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from fastklr import SVC, load, save
from fastklr._files import sparse_text
from fastklr._files.numbering import numbered_as_trained
from tests import tables
from tests.file_helpers import FIXTURES, labelled, ours, predicted, theirs, valued, write_data
from tests.helpers import run_python

LABELS = {"signs": [-1, 1], "falling": [7, 2], "many": [5, -2, 9, 0]}
each_order = pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
each_family = pytest.mark.parametrize("family", ["svm", "linear"])


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines_of(path, *keys):
    return [line for line in Path(path).read_text().splitlines() if line.split()[0] in keys]


def figures(output, name):
    return np.array(re.findall(rf"\b{name} ?= ?(-?[\d.]+(?:e[-+]\d+)?)", output), float)


def train_both(family, flags):
    """Both models list the same labels, and each program predicts the same from each file."""
    printed = [
        run(f"{family}-train", *flags.split(), "data", run.__name__) for run in (ours, theirs)
    ]
    keys = ("svm_type", "kernel_type", "solver_type", "nr_class", "label", "nr_feature", "bias")
    assert lines_of("ours", *keys) == lines_of("theirs", *keys)
    for model in ("ours", "theirs"):
        summaries = [
            run(f"{family}-predict", "test", model, f"{i}") for i, run in enumerate((ours, theirs))
        ]
        np.testing.assert_allclose(np.loadtxt("0"), np.loadtxt("1"), rtol=1e-10, atol=1e-10)
        assert summaries[0].splitlines()[-2:] == summaries[1].splitlines()[-2:]
    return printed


def write_split(X, y):
    write_data("data", X[:100], y[:100])
    write_data("test", np.column_stack([X, X[:, 0] > 1])[100:], y[100:])  # with one more feature


def check_svm(flags):
    mine, peer = train_both("svm", f"-e 1e-7 {flags}")
    for name in ("obj", "rho", "nSV", "nBSV", "C", "epsilon"):
        np.testing.assert_allclose(figures(mine, name), figures(peer, name), rtol=1e-4, atol=1e-4)
    results = [predicted(ours, "svm", "test", model) for model in ("ours", "theirs")]
    np.testing.assert_allclose(*results, atol=1e-4)


@each_order
@pytest.mark.parametrize(
    "flags", ["", "-t 0 -c 0.1 -w7 3 -w7 2 -w-2 5 -w-1 2", "-s 1 -n 0.4 -t 1 -d 2 -r 1 -h 0 -m 1"]
)
def test_svm_classifier(flags, labels):
    write_split(*labelled(labels, 400))
    check_svm(flags)


@pytest.mark.parametrize("flags", ["-s 2 -n 0.3", "-s 3 -p 0.2 -c 3 -g 0.1", "-s 4 -n 0.3 -g 0"])
def test_svm_without_classes(flags):
    write_split(*valued(200))
    check_svm(flags)


def test_precomputed_kernel_with_shuffled_serials():
    X, y = labelled([5, -2, 9], 150)
    K = np.exp(X @ X[:100].T / 10)
    rows = np.column_stack([np.arange(1, 151), K])
    order = np.random.default_rng(0).permutation(100)
    write_data("data", rows[order], y[order], first_index=0)
    write_data("test", rows[100:], y[100:], first_index=0)
    check_svm("-t 4")
    words = ["-q", "-t", 4, "-v", 3, "data"]
    assert ours("svm-train", *words) == theirs("svm-train", *words)


@each_order
@pytest.mark.parametrize(("family", "flags"), [("svm", "-b 1"), ("linear", "-s 0 -B 1")])
def test_probabilities(family, flags, labels):
    write_split(*labelled(labels, 200))
    train_both(family, flags)
    for model in ("ours", "theirs"):
        mine = predicted(ours, family, "test", model, probability=True)
        header = lines_of(f"{model}.out", "labels")
        peer = predicted(theirs, family, "test", model, probability=True)
        assert header == lines_of(f"{model}.out", "labels")
        error = 5e-3 if family == "svm" and len(labels) > 2 else 2e-6
        np.testing.assert_allclose(mine[:, 1:], peer[:, 1:], atol=error)
        assert np.mean(mine[:, 0] == peer[:, 0]) > 0.97


@pytest.mark.parametrize("labels", [[7, 2], [7, 2, 9]], ids=len)
@pytest.mark.parametrize("weight", [0.1, 20])
def test_class_weights_stay_out_of_the_sigmoid(labels, weight):
    write_data("data", *labelled(labels, 400))
    chances = []
    for run in (ours, theirs):
        run("svm-train", "-b", 1, "-w7", weight, "data", "model")
        chances.append(predicted(run, "svm", "data", "model", probability=True)[:, 1:])
    assert np.abs(chances[0] - chances[1]).mean() < 0.02


def test_noise_of_a_regressor():
    write_split(*valued(200))
    ours("svm-train", "-s", 3, "-b", 1, "data", "model")
    mine, peer = (run("svm-predict", "-b", 1, "test", "model", "out") for run in (ours, theirs))
    assert figures(mine, "sigma") == figures(peer, "sigma") > 0


def test_one_class_probabilities():
    svmutil = pytest.importorskip("libsvm.svmutil")
    write_split(*valued(200))
    ours("svm-train", "-s", 2, "-b", 1, "data", "model")
    ours("svm-predict", "-b", 1, "test", "model", "out")
    model = svmutil.svm_load_model("model")
    labels, _, chances = svmutil.svm_predict(*svmutil.svm_read_problem("test"), model, "-b 1 -q")
    assert lines_of("out", "label") == ["label normal outlier"]
    np.testing.assert_allclose(np.loadtxt("out", skiprows=1), np.column_stack([labels, chances]))


def weights_in(path):
    return np.loadtxt(Path(path).read_text().split("\nw\n")[1].splitlines())


@each_order
@pytest.mark.parametrize("kind", range(8))
def test_linear_classifier(kind, labels):
    write_split(*labelled(labels, 200))
    train_both("linear", f"-s {kind} -e 1e-7 -c 0.1 -B {kind % 3 * 2 - 1} -w7 3 -w-2 2")
    np.testing.assert_allclose(weights_in("ours"), weights_in("theirs"), atol=2e-3)


@pytest.mark.parametrize("flags", ["-s 11 -B 1", "-s 12 -p 0.3", "-s 13 -B 2"])
def test_linear_regressor(flags):
    write_split(*valued(200))
    train_both("linear", f"-e 1e-7 -c 0.05 {flags}")
    np.testing.assert_allclose(weights_in("ours"), weights_in("theirs"), atol=2e-3)


@pytest.mark.parametrize("flags", [*(f"-s {s} -B 1 -R" for s in (0, 2, 5, 6, 11)), "-s 21 -n 0.3"])
def test_flags_of_newer_liblinear(flags):
    peer = pytest.importorskip("liblinear.liblinearutil")
    X, y = labelled([7, 2])
    write_data("data", X + 1, y)
    ours("linear-train", *flags.split(), "-e", 1e-7, "data", "ours")
    peer.save_model("theirs", peer.train(*peer.svm_read_problem("data"), f"-q -e 1e-8 {flags}"))
    np.testing.assert_allclose(weights_in("ours"), weights_in("theirs"), rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(load("ours").intercept_, load("theirs").intercept_, 1e-3, 1e-3)
    write_data("test", X + 1.1, y)
    expected, _, _ = peer.predict(*peer.svm_read_problem("test"), peer.load_model("ours"), "-q")
    np.testing.assert_allclose(predicted(ours, "linear", "test", "ours"), expected)


@pytest.mark.parametrize(
    ("family", "flags"),
    [
        *(("svm", flags) for flags in ("-v 5", "-v 500", "-v 3 -s 1", "-v 4 -s 2", "-v 4 -s 3")),
        *(("linear", flags) for flags in ("-v 5 -s 0", "-v 3 -s 2 -B 1", "-v 4 -s 11")),
    ],
)
def test_cross_validation_prints_the_same(family, flags):
    write_data("data", *labelled([5, -2, 9], 61))
    words = ["-q", "-e", 1e-7, *flags.split(), "data"]
    mine, peer = (run(f"{family}-train", *words) for run in (ours, theirs))
    assert re.sub(r"[\d.]", "", mine) == re.sub(r"[\d.]", "", peer)
    np.testing.assert_allclose(figures(mine, r"\w+"), figures(peer, r"\w+"), rtol=1e-4)
    assert os.listdir() == ["data"]


@pytest.mark.parametrize("flags", ["", "-s 0 -c 0.01 -v 3", "-s 11 -p 0.5 -v 2"])
def test_search_reports_its_best_candidate(flags):
    write_data("data", *(valued(40) if "11" in flags else labelled([7, 2], 60)))
    output = ours("linear-train", "-C", *flags.split(), "data")
    powers = figures(output.replace("= ", "=").replace("= ", "="), "log2c")
    assert len(powers) > 5
    best = output.splitlines()[-1]
    if "11" in flags:
        assert re.fullmatch(r"Best C = \S+ Best p = \S+  CV MSE = \S+", best)
        assert figures(best, "MSE") == figures(output, "error").min()
        assert figures(best, "p") <= 0.5
        return
    rates = figures(output, "rate")
    assert best == f"Best C = {figures(best, 'C')[0]:g}  CV accuracy = {rates.max():g}%"
    assert np.log2(figures(best, "C")) == pytest.approx(powers[rates.argmax()], abs=0.01)
    peer = figures(theirs("linear-train", "-C", "-e", 1e-7, *flags.split(), "data"), "rate")
    np.testing.assert_array_equal(rates[:6], peer[:6])
    assert os.listdir() == ["data"]


@pytest.mark.parametrize("flags", ["", "-l 0", "-l 1 -u 3 -y -2 5"])
def test_scale_writes_the_same_bytes(flags):
    X, y = valued()
    X[:, 1], X[:, 3] = 4, np.abs(X[:, 3])
    write_split(X, y)
    for words in ([*flags.split(), "-s", "{}", "data"], ["-r", "{}", "test"]):
        mine, peer = (
            run("svm-scale", *(word.format(run.__name__) for word in words))
            for run in (ours, theirs)
        )
        assert mine == peer
    assert Path("ours").read_text() == Path("theirs").read_text()


def test_scale_with_odd_rows():
    Path("data").write_text("1 qid:1 0:1 2000000000:4\n2 qid:1 0:3 5:0\n3 0:2 2000000000:2\n")
    expected = "1 2000000000:1 \n2 0:1 \n3 0:0.5 2000000000:0.5 \n"
    assert ours("svm-scale", "-l", 0, "-s", "ranges", "data") == expected
    assert ours("svm-scale", "-r", "ranges", "data") == expected
    Path("data").write_text("1 1:5\n2 1:5\n")
    assert ours("svm-scale", "data") == "1 \n2 \n"


@pytest.mark.parametrize("path", sorted((FIXTURES / "peers").glob("*.model")), ids=lambda p: p.stem)
def test_file_that_a_peer_wrote(path):
    ours(f"{path.stem.split('-')[0]}-predict", "-q", path.with_name("rows.txt"), path, "out")
    np.testing.assert_allclose(np.loadtxt("out"), np.loadtxt(path.with_suffix(".out")), rtol=1e-12)


def test_ties_go_to_the_earliest_label():
    Path("test").write_text("1 1:1\n")
    header = "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 0\nrho -1 9 -1\n"
    Path("model").write_text(f"{header}label 5 9 1\nnr_sv 0 0 0\nSV\n")
    assert predicted(ours, "svm", "test", "model") == 5
    Path("model").write_text(
        "solver_type L2R_LR\nnr_class 3\nlabel 5 9 1\nnr_feature 1\nbias -1\nw\n0 1 1\n"
    )
    assert predicted(ours, "linear", "test", "model") == 9


@each_family
def test_files_are_numbered_alike(family):
    X, y = labelled([7, 2])
    write_data("from 1", X, y)
    write_data("from 0", X, y, first_index=0)
    write_data("without 0", X[:, 1:], y)
    write_data("zeroed", X * [0, 1, 1, 1, 1], y)
    for data in ("from 0", "from 1"):
        ours(f"{family}-train", "-g" if family == "svm" else "-c", 0.2, data)
    for zero_based, one_based in (("from 0", "from 1"), ("without 0", "zeroed")):
        np.testing.assert_array_equal(
            predicted(ours, family, zero_based, "from 0.model"),
            predicted(ours, family, one_based, "from 1.model"),
        )


def test_model_fitted_on_an_array_takes_either_numbering(capsys, monkeypatch):
    X, y = labelled([7, 2])
    model = SVC().fit(X, y)
    save(model, "model")

    def predictions(*words):
        result = tables.succeed("predict", "model", *words)
        return [int(row[0]) for row in result.rows[1:]], result.err

    for first in (0, 1):
        write_data("test", X, y, first)
        assert predictions("test") == (model.predict(X).tolist(), "")
        assert predicted(ours, "svm", "test", "model").tolist() == model.predict(X).tolist()
    assert not capsys.readouterr().err
    X[:-1, 0] = 0
    write_data("test", X[:-1], y[:-1], 0)
    assert "may be zero-based or one-based" in predictions("test")[1]
    assert predictions("test", "--first-index", 0) == (model.predict(X[:-1]).tolist(), "")
    X[-1, 0] = 1
    monkeypatch.setattr(sparse_text, "_PIECE_BYTES", 500)
    with pytest.warns(UserWarning, match="zero-based"), pytest.raises(ValueError, match="far from"):
        list(numbered_as_trained(sparse_text.read_pieces(write_data("test", X, y, 0)), 5, "", ""))


@each_family
@pytest.mark.parametrize("first", [0, 1])
def test_test_file_that_is_numbered_otherwise_is_named(family, first, capsys):
    X, y = labelled([7, 2])
    ours(f"{family}-train", write_data("data", X, y, first), "model")
    predicted(ours, family, "data", "model")
    assert not capsys.readouterr().err
    predicted(ours, family, write_data("test", X, y, 1 - first), "model")
    cause = f"may be {'zero' if first else 'one'}-based"
    assert cause in capsys.readouterr().err
    tables.succeed("fit", "data", "-o", "model", *tables.QUICK)
    assert cause in tables.succeed("evaluate", "model", "test").err
    settled = tables.succeed("evaluate", "model", "test", "--first-index", 1 - first)
    assert settled == tables.succeed("evaluate", "model", "data")


@pytest.mark.parametrize(
    ("line", "unused"),
    [
        ("svm-train -s 0", "-n 0 -p -1 -d -1"),
        ("svm-train -s 2", "-c 0 -w7 0"),
        ("svm-train -t 0", "-g -1"),
        ("linear-train -s 0", "-n 0 -p -1"),
    ],
)
def test_flags_that_are_not_in_use_are_not_checked(line, unused):
    write_data("data", *labelled([7, 2], 30))
    name, *words = line.split()
    ours(name, *words, "data", "plain")
    ours(name, *unused.split(), *words, "data", "model")
    assert Path("model").read_bytes() == Path("plain").read_bytes()


WRITERS = ["svm-train data", "linear-train data", "svm-predict data model", "svm-scale -s {} data"]


@pytest.mark.parametrize("line", WRITERS)
@pytest.mark.parametrize("old", [b"", b"old", b"old" * 9999], ids=len)
def test_existing_output_is_written_into(line, old):
    ours("svm-train", write_data("data", *labelled([7, 2], 30)), "model")
    Path("out").write_bytes(old)
    os.link("out", "link")
    with open("out", "rb") as held:
        for name in ("new", "out"):
            ours(*(line if "{}" in line else line + " {}").format(name).split())
        assert held.read() == Path("link").read_bytes() == Path("new").read_bytes()
    assert sorted(os.listdir()) == ["data", "link", "model", "new", "out"]


def test_range_file_without_its_last_newline(capsys):
    Path("data").write_text("1 1:2\n-1 1:-2")
    Path("ranges").write_text("x\n-1 1\n1 -4 4")
    assert ours("svm-scale", "-r", "ranges", "data") == "1 1:0.5 \n-1 1:-0.5 \n"
    assert "lacks its last newline" in capsys.readouterr().err
    for cut in ("1 -4", "1 20 4"):
        Path("ranges").write_text(f"x\n-1 1\n{cut}")
        assert import_module("fastklr._drop_in.svm_scale").main(["-r", "ranges", "data"]) == 1
        assert "cut short" in capsys.readouterr().err


@pytest.mark.parametrize(
    "line",
    [
        "svm_scale data",
        "svm_train --help",
        "svm_predict data model out",
        "fastklr predict model data",
        "fastklr info model --json",
        "fastklr --help",
    ],
)
def test_output_that_is_cut_short_is_an_error(line):
    resource = pytest.importorskip("resource")
    ours("svm-train", write_data("data", *labelled([7, 2])), "model")
    Path("out").write_text("old")
    name, *words = line.split()
    with open("printed", "wb") as printed:
        result = subprocess.run(
            [*(tables.COMMAND if name == "fastklr" else [launcher(name)]), *words],
            stdout=printed,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
        )
    assert result.returncode == 1
    assert result.stderr.endswith(b"File too large\n")
    assert result.stderr.count(b"\n") == 1
    assert Path("out").read_text() == "old"


@each_family
def test_one_class_gives_a_constant_model(family, capsys):
    Path("data").write_text("1234567 1:1\n1234567 2:1\n")
    ours(f"{family}-train", *(["-s", 0]), "data", "model")
    assert "only one class" in capsys.readouterr().err
    ours(f"{family}-predict", "-b", 1, "data", "model", "out")
    assert Path("out").read_text() == "labels 1234567\n1234567 1\n1234567 1\n"
    assert load("model").predict([[5.0, 5]]).tolist() == [1234567]
    assert ours(f"{family}-train", "-q", "-v", 2, "data") == "Cross Validation Accuracy = 100%\n"
    assert predicted(theirs, family, "data", "model").tolist() == [1234567] * 2


@each_family
def test_rare_class_and_huge_index_in_cross_validation(family):
    Path("data").write_text("1 1:1\n2 2000000000:1\n" * 4 + "3 2:1\n")
    output = ours(f"{family}-train", "-q", "-c", 10, "-v", 3, "data")
    assert figures(output, "Accuracy") == pytest.approx(800 / 9, abs=1e-3)


ERRORS = {
    "svm-train -g abc data": "-g must be a number from 0, not 'abc'",
    "svm-train -c nan data": "-c must be a positive number",
    "svm-train -s 5 data": "-s must be one of",
    "svm-train -v 1 data": "-v must be a whole number from 2",
    "svm-train -w1 0 data": "-w1 must be a positive number",
    "svm-train -wx 2 data": "joined to a class label",
    "svm-train -x 1 data": "unknown option -x",
    "svm-train -c": "-c needs a value",
    "svm-train data -q": "options first",
    "svm-train missing": "missing: No such file",
    "svm-train bad": "bad: Wrong input format at line 2: '3' is not index:value",
    "svm-train empty": "empty has no rows",
    "svm-train fractions": "0.5 is not one",
    "svm-train data data": "it is an input too",
    "svm-train data nowhere/model": "folder does not exist",
    "svm-train -t 4 data": "0:serial",
    "svm-train -s 1 -n 0.9 data": "infeasible",
    "svm-train -t 1 -g 1e300 data": "overflow",
    "svm-predict -b 1 data model out": "no probabilities",
    "svm-predict bad model out": "line 2",
    "svm-predict data data out": "not a model file",
    "svm-predict data model model": "it is an input too",
    "svm-predict data model": "usage",
    "svm-scale -l 1 -u 0 data": "-l must be below -u",
    "svm-scale -s a -r b data": "together",
    "svm-scale -r data data": "not a range file",
    "linear-train -s 21 -n 2 data": "-n must be",
    "linear-train -s 21 -B 1 data": "takes no -B",
    "linear-train -s 8 data": "-s must be one of",
    "linear-train -s 0 -R data": "-R needs -B 1",
    "linear-train -s 1 -C data": "-C works with",
    "linear-train wide": "a line for every index",
}


@pytest.mark.parametrize(("line", "cause"), ERRORS.items(), ids=ERRORS)
def test_error_is_one_line_and_changes_no_file(line, cause, capsys):
    files = {"data": "1 1:1\n1 1:2\n1 1:3\n2 1:9\n", "bad": "1 1:1\n1 3 4\n", "empty": ""}
    files |= {"fractions": "0.5 1:1\n1.5 1:2\n", "wide": "1 1:1\n2 2000000000:1\n", "out": "old"}
    for name, content in files.items():
        Path(name).write_text(content)
    ours("svm-train", "data", "model")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    name, *words = line.split()
    assert import_module(f"fastklr._drop_in.{name.replace('-', '_')}").main(words) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith(f"fastklr-{name}: ")
    assert cause in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_small_files_import_only_numpy(tmp_path):
    write_data("data", *labelled([7, 2, 3], 30))
    script = f"""
import os, sys
from fastklr._drop_in import linear_predict, linear_train, svm_predict, svm_scale, svm_train
os.chdir({str(tmp_path)!r})
for train, predict in ((svm_train, svm_predict), (linear_train, linear_predict)):
    assert train.main(["data"]) == predict.main(["data", "data.model", "out"]) == 0
assert svm_train.main(["-t", "0", "data"]) == svm_predict.main(["data", "data.model", "out"]) == 0
assert svm_scale.main(["data"]) == 0
heavy = {{"sklearn", "scipy", "joblib", "psutil", "tqdm"}} & set(sys.modules)
assert not heavy, heavy
"""
    result = run_python("-c", script)
    assert result.returncode == 0, result.stderr


def launcher(name):
    path = Path(name).absolute()
    path.write_text(
        f"#!{sys.executable}\nfrom fastklr._drop_in.{name} import main\nraise SystemExit(main())\n"
    )
    path.chmod(0o755)
    return str(path)


@pytest.mark.skipif(os.name != "posix", reason="/dev/stdin")
def test_pipes():
    data = Path(write_data("data", *labelled([7, 2], 30))).read_bytes()
    ours("svm-train", "data", "model")
    words = [launcher("svm_train"), "-q", "/dev/stdin", "/dev/stdout"]
    result = subprocess.run(words, input=gzip.compress(data), capture_output=True, check=True)
    assert result.stdout == Path("model").read_bytes()


@pytest.mark.skipif(not shutil.which("svm-grid"), reason="svm-grid is not installed")
def test_libsvm_grid_script_drives_ours():
    write_data("data", *labelled([7, 2], 60))
    grid = ["-log2c", "-1,1,2", "-log2g", "-5,-1,4", "-gnuplot", "null", "-out", "null"]
    mine, peer = (
        theirs("svm-grid", *grid, "-svmtrain", program, "data").splitlines()[-1]
        for program in (launcher("svm_train"), shutil.which("svm-train"))
    )
    assert mine == peer


def test_the_output_may_not_be_the_standard_input(tmp_path):
    data, text = tmp_path / "data", "1 1:1\n-1 1:-1\n"
    data.write_text(text)
    program = "import sys; from fastklr._drop_in.svm_train import main; sys.exit(main())"
    with data.open() as stream:
        result = subprocess.run(
            [sys.executable, "-c", program, "-", data], stdin=stream, capture_output=True, text=True
        )
    assert result.returncode == 1
    assert "it is an input too" in result.stderr
    assert data.read_text() == text
