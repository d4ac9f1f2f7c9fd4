"""The benchmark suite's optimality checks, its baseline and its command."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC

from benchmarks.cli import main
from benchmarks.contenders import CONTENDERS
from benchmarks.contenders.native import Liblinear
from benchmarks.linear_optimality import linear_lower_bound, linear_objective
from benchmarks.newton_cg import NewtonCG
from benchmarks.optimality import (
    dual_objective,
    kernel_product,
    klr_optimality,
    rbf,
    svc_optimality,
)
from benchmarks.ratios import Ratio, mean_ratio, ratio
from benchmarks.report import read_runs
from benchmarks.scoring import calibration_error, score
from benchmarks.spec import Comparison, Cutoff, Sources
from benchmarks.suites import SUITES
from benchmarks.suites.linear import OBJECTIVES
from benchmarks.tables import baseline_tables
from benchmarks.tolerance import Attempt, loosest

C, GAMMA = 10.0, 0.2
PROBLEM = {"C": C, "kernel": rbf(GAMMA)}


@pytest.fixture(params=[2, 4], ids=["binary", "multiclass"])
def data(request):
    return make_classification(90, 6, n_informative=4, n_classes=request.param, random_state=0)


def scipy_klr(X, y, support, weight=1.0, fit_intercept=True):
    """Return β, b and the objective, from L-BFGS on explicit features."""
    values, vectors = np.linalg.eigh(rbf_kernel(X[support], gamma=GAMMA))
    whiten = vectors / np.sqrt(values)
    features = rbf_kernel(X, X[support], gamma=GAMMA) @ whiten
    targets = np.eye(y.max() + 1)[y]
    outputs = 1 if y.max() == 1 else y.max() + 1
    cost = C * np.reshape(weight, (-1, 1))

    def objective(flat):
        w, b = flat[:-outputs].reshape(-1, outputs), flat[-outputs:]
        scores = np.zeros_like(targets)
        scores[:, -outputs:] = features @ w + b
        log_p = special.log_softmax(scores, axis=1)
        slope = (cost * (np.exp(log_p) - targets))[:, -outputs:]
        gradient = np.append(w + features.T @ slope, slope.sum(axis=0) * fit_intercept)
        return (w * w).sum() / 2 - (cost * targets * log_p).sum(), gradient

    start = np.zeros((len(support) + 1) * outputs)
    best = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-15)
    return (whiten @ best.x[:-outputs].reshape(-1, outputs)).T, best.x[-outputs:], best.fun


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_kernel_product_spans_tiles_and_repeated_rows(form):
    rng = np.random.default_rng(0)
    X, V = rng.normal(size=(1200, 3))[rng.integers(1200, size=2500)], rng.normal(size=(2500, 2))
    product = kernel_product(rbf(GAMMA), form(X), form(X), V)
    np.testing.assert_allclose(product, rbf_kernel(X, gamma=GAMMA) @ V, atol=1e-10)


def test_svc_check_tells_optimal_from_perturbed(data):
    model = SVC(C=C, gamma=GAMMA, tol=1e-7).fit(*data)
    best = svc_optimality(*data, model.support_, model.dual_coef_, **PROBLEM)
    shrunk = svc_optimality(*data, model.support_, 0.95 * model.dual_coef_, **PROBLEM)
    flipped = svc_optimality(*data, model.support_, -model.dual_coef_, **PROBLEM)
    assert best.kkt_violation < 1e-5 < 1e-2 < shrunk.kkt_violation
    assert best.objective < shrunk.objective < 0
    assert best.infeasibility < 1e-9 < flipped.infeasibility


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("restricted", [False, True])
def test_klr_gap_is_tight_at_the_optimum_and_bounds_the_error(data, restricted, fit_intercept):
    rng = np.random.default_rng(0)
    support, weight = np.arange(20 if restricted else 90), rng.integers(3, size=90)
    beta, intercept, optimum = scipy_klr(*data, support, weight, fit_intercept)
    options = {"sample_weight": weight, "fit_intercept": fit_intercept, "restricted": restricted}
    best = klr_optimality(*data, support, beta, intercept, **PROBLEM, **options)
    assert best.objective == pytest.approx(optimum, rel=1e-10)
    assert best.gap < 1e-9
    for noise, shift in [(1e-2, 0), (1, 0), (0, 0.3 * fit_intercept)]:
        moved = beta + noise * rng.normal(size=beta.shape)
        shifted = intercept + shift * rng.normal(size=intercept.shape)
        worse = klr_optimality(*data, support, moved, shifted, **PROBLEM, **options)
        assert worse.gap >= 1 - optimum / worse.objective - 1e-12


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_baseline_reaches_the_scipy_optimum(data, form):
    X, y = data
    model = NewtonCG(C, GAMMA).fit(form(X), y)
    found = klr_optimality(X, y, model.support_, model.dual_coef_, model.intercept_, **PROBLEM)
    assert model.converged_
    assert found.gap < 1.1e-6
    assert found.objective == pytest.approx(scipy_klr(X, y, model.support_)[2], rel=1.1e-6)


def test_dual_objectives_equal_the_primal_ones():
    X, y = make_classification(60, 4, random_state=0)
    K, kernel = rbf_kernel(X, gamma=GAMMA), rbf(GAMMA)

    def parts(model):
        beta = model.dual_coef_[0]
        return beta @ K[np.ix_(model.support_, model.support_)] @ beta / 2, np.abs(beta).sum()

    svr = SVR(C=C, gamma=GAMMA, epsilon=0.2, tol=1e-8).fit(X, y)
    primal = parts(svr)[0] + C * np.maximum(np.abs(svr.predict(X) - y) - 0.2, 0).sum()
    dual = dual_objective(X, svr.support_, svr.dual_coef_, kernel=kernel, targets=y, epsilon=0.2)
    assert -dual == pytest.approx(primal, rel=1e-5)

    svc, total = NuSVC(nu=0.4, gamma=GAMMA, tol=1e-8).fit(X, y), 0.4 * len(y)
    margin = total / parts(svc)[1]
    slack = np.maximum(1 - (2 * y - 1) * svc.decision_function(X), 0).sum()
    primal = margin**2 * parts(svc)[0] - total * margin + margin * slack
    dual = dual_objective(X, svc.support_, svc.dual_coef_, kernel=kernel, total=total)
    assert -dual == pytest.approx(primal, rel=1e-5)


def sklearn_linear(objective, X, y):
    """Return a case's parameters, and scikit-learn's tight solution of it."""
    params = OBJECTIVES[objective][0] | {"C": 0.3, "fit_intercept": False}
    options = {name: value for name, value in params.items() if name != "model"}
    if objective == "l1-logistic":
        # C ‖w‖₁ as a bound-constrained problem in the positive and negative parts of w.
        def split(parts):
            margins = (2 * y - 1) * (X @ (parts[:6] - parts[6:]))
            slope = -0.3 * X.T @ ((2 * y - 1) * special.expit(-margins))
            value = parts.sum() + 0.3 * np.logaddexp(0, -margins).sum()
            return value, 1 + np.append(slope, -slope)

        parts = optimize.minimize(split, np.zeros(12), jac=True, bounds=[(0, None)] * 12, tol=1e-15)
        return params, parts.x[:6] - parts.x[6:]
    kind = {"logistic": LogisticRegression, "linear_svc": LinearSVC, "linear_svr": LinearSVR}
    return params, kind[params["model"]](**options, tol=1e-8, max_iter=10**6).fit(X, y).coef_


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_linear_objective_is_least_at_the_optimum_and_meets_its_bound(objective):
    classes = 2 if objective in ("logistic", "l1-logistic") else 3
    X, y = make_classification(80, 6, n_informative=4, n_classes=classes, random_state=0)
    params, coef = sklearn_linear(objective, X, y)
    optimum = linear_objective(X, y, coef, 0, params)
    moved = coef + 0.01 * np.random.default_rng(0).normal(size=(20, *coef.shape))
    assert min(linear_objective(X, y, each, 0, params) for each in moved) > optimum
    if objective != "crammer-singer":
        assert linear_lower_bound(X, y, coef, params) == pytest.approx(optimum, rel=1e-5)
        assert max(linear_lower_bound(X, y, each, params) for each in moved) <= optimum

    pytest.importorskip("liblinear")
    for peer in (name for name in OBJECTIVES[objective][1] if name.startswith("liblinear")):
        adapter = Liblinear(params | CONTENDERS[peer].params | {"tol": 1e-7})
        adapter.fit(adapter.convert(X, y), y)
        found = linear_objective(X, y, **adapter.solution(), params=params)
        assert found == pytest.approx(optimum, rel=1e-3 if adapter.at_limit() else 1e-6)


@pytest.mark.parametrize("needed", [5, 0.7, 2e-3, 4e-9])
def test_search_finds_the_loosest_tolerance_to_a_quarter_decade(needed):
    found = loosest(lambda tol: Attempt(tol, 1, 1e-4 * (tol / needed) ** 2, False, None), 1)
    assert min(needed, 1) / 1.8 < found.tol <= needed


def test_search_gives_up_at_the_iteration_limit():
    tried = []

    def attempt(tol):
        tried.append(tol)
        return Attempt(tol, 1, max(tol / 10, 2e-3), tol < 0.02, None)

    assert loosest(attempt, 1).excess == 2e-3
    assert min(tried) > 1e-3
    assert loosest(lambda tol: Attempt(tol, 1, np.nan, False, None), 1).tol < 1e-11


def test_calibration_error_by_hand():
    probabilities = np.array([[0.9, 0.1]] * 4 + [[0.0, 1.0]] * 4)
    y = np.array([0, 0, 1, 1, 1, 1, 1, 1])
    assert calibration_error(probabilities, y) == pytest.approx(0.4 / 2)


def test_a_peer_that_gave_up_counts_only_if_none_arrived():
    records = [
        {"contender": "fastklr", "fit_s": 2.0},
        {"contender": "quitter", "gave_up": {"fit_s": 1.0}},
        {"contender": "steady", "fit_s": 8.0},
    ]
    assert ratio(Comparison("", ("quitter",)), records) == Ratio(0.5, at_least=True)
    assert ratio(Comparison("", ("quitter", "steady")), records) == Ratio(4, at_least=False)
    assert Cutoff(("quitter", "steady"), factor=2, least=1).seconds(records) == 16
    assert Cutoff(("quitter",), factor=2, least=1).seconds(records) == np.inf


@pytest.mark.parametrize("name", SUITES)
def test_suites_are_consistent(name):
    suite = SUITES[name]
    for cases in (suite.cases, suite.quick_cases):
        names = [case.name for case in cases]
        assert len(set(names)) == len(names) > 0
        assert {case.grown_from for case in cases} <= {None, *names}
        for case in cases:
            assert set(case.contenders or suite.contenders) <= set(CONTENDERS)
    assert {n for each in suite.comparisons for n in (each.subject, *each.rivals)} <= set(
        CONTENDERS
    )


def test_publishing_replaces_only_what_was_rerun(tmp_path):
    def publish(pattern):
        arguments = ["breadth", "--case", pattern, "--repeats", "1", "--publish", str(tmp_path)]
        assert main([*arguments, "--output", str(tmp_path / "scratch")]) == 0
        runs = json.loads((tmp_path / "breadth.json").read_text())["runs"]
        return [sorted({record["case"] for record in run["results"]}) for run in runs]

    (tmp_path / "svc.md").write_text("kept")
    (both,) = publish("svr-100-*")
    assert publish(both[0]) == [both[1:], both[:1]]
    assert (tmp_path / "svc.md").read_text() == "kept"
    assert "[breadth](breadth.md)" in (tmp_path / "index.md").read_text("utf-8")
    lines = (tmp_path / "breadth.md").read_text("utf-8").splitlines()
    cells = [line.split(" | ") for line in lines if line.startswith("| svr-100")]
    assert {cell[1] for cell in cells} == {"fit", "predict", "one_row", "save", "load"}
    ratios = [float(cell[2]) for cell in cells]
    assert ratios == sorted(ratios)


def test_timeout_gives_a_lower_bound():
    records = [
        {"contender": "fastklr", "fit_s": 2.0},
        {"contender": "slow", "exceeded": {"fit_s": 60}},
        {"contender": "quick", "fit_s": 8.0},
    ]
    assert ratio(Comparison("", ("slow",)), records) == Ratio(30, at_least=True)
    assert ratio(Comparison("", ("slow", "quick")), records) == Ratio(4, at_least=False)
    assert ratio(Comparison("", ("absent",)), records) is None
    assert mean_ratio([Ratio(30, True), Ratio(4, False)]).at_least


def test_run_writes_three_files_and_names_a_missing_peer(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.setitem(CONTENDERS, "libsvm", replace(CONTENDERS["libsvm"], module="absent_peer"))
    first, second = tmp_path / "first", tmp_path / "second"
    arguments = ["svc", "--quick", "--contender", "sklearn", "libsvm", "--data", str(tmp_path)]
    assert main([*arguments, "--output", str(first)]) == 0

    report, raw = (first / "results.md").read_text("utf-8"), (first / "results.json").read_text()
    assert "not installed" in capsys.readouterr().out
    assert "libsvm: not installed" in report
    assert "--data DIR" in report
    assert str(tmp_path) not in report + raw
    assert (first / "results.png").read_bytes().startswith(b"\x89PNG")
    measured = json.loads(raw)["runs"][0]["results"][-1]
    assert measured["accuracy"] > 0.95
    assert measured["kkt_violation"] < 2e-3

    assert main(["--report", str(first / "results.json"), "--output", str(second)]) == 0
    assert (second / "results.md").read_text("utf-8") == report


def test_missing_files_and_timeouts_are_reported(tmp_path):
    arguments = ["klr", "klr-shapes", "--case", "a9a", "c-1e5", "--contender", "numpy"]
    assert main([*arguments, "--timeout", "0.001", "--output", str(tmp_path)]) == 0
    report = (tmp_path / "results.md").read_text("utf-8")
    assert "a9a: missing data" in report
    assert "numpy on c-1e5: timeout" in report


@pytest.mark.parametrize(
    "arguments",
    ["nope", "--case nope", "--contender nope", "--repeats 0", "--data nope", "--report nope"],
)
def test_bad_arguments_give_one_line(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert arguments.split()[-1] in line


def write_table(directory, name, rows, classes=0):
    """Write numbers and categories, both with empty cells, and a target that needs them."""
    rng = np.random.default_rng(0)
    size, kind = rng.normal(size=rows), rng.choice(["a", "b", "c"], rows)
    y = size + 2 * (kind == "a") + 0.1 * rng.normal(size=rows)
    frame = pd.DataFrame({"size [m]": size, "kind": kind})
    frame.iloc[::37, 0], frame.iloc[::41, 1] = np.nan, None
    frame["y"] = pd.qcut(y, classes, labels=list("uvw")[:classes]) if classes else y
    path = directory / f"{name}.csv.bz2"
    path.parent.mkdir(exist_ok=True)
    frame.to_csv(path, index=False)
    return frame


def results_of(directory, *arguments):
    assert main([*map(str, arguments), "--output", str(directory / "out")]) == 0
    return read_runs(directory / "out" / "results.json")[0]["results"]


def test_tables_are_found_and_split(tmp_path):
    small = write_table(tmp_path, "classify/small", 90, classes=3)
    write_table(tmp_path, "regress/large", 17_100)
    (tmp_path / "regress" / "broken.csv.bz2").write_text("not compressed")
    sources = Sources(tmp_path, tmp_path)
    cases = {case.name: case for case in SUITES["tables"].find_cases(sources)}
    assert list(cases) == [
        "classify/small",
        "regress/broken",
        "regress/large",
        "whole/regress/large",
    ]

    data = cases["classify/small"].load(sources)
    train, test = train_test_split(small, test_size=30, random_state=0, stratify=small["y"])
    assert (list(data.X.index), list(data.X_test.index)) == (list(train.index), list(test.index))
    assert list(data.X) == ["size [m]", "kind"]
    assert list(data.y) == list(train["y"].cat.codes)
    part, whole = (cases[name].load(sources) for name in list(cases)[2:])
    assert (len(part.y), len(whole.y), len(whole.y_test)) == (6000, 12_100, 5000)
    assert part.X_test.equals(whole.X_test)
    (broken,) = results_of(
        tmp_path, "tables", "--data", tmp_path, "--case", "*broken", "--contender", "fastklr"
    )
    assert broken["status"] == "unreadable data"


@pytest.mark.parametrize("library", ["fastklr", "catboost", "lightgbm"])
def test_contenders_learn_raw_tables(tmp_path, library):
    pytest.importorskip(library)
    write_table(tmp_path, "classify/three", 240, classes=3)
    write_table(tmp_path, "regress/value", 240)
    arguments = ["--data", tmp_path, "--case", "classify/*", "regress/*", "--contender", library]
    classes, values = results_of(tmp_path, "tables", *arguments)
    assert classes["log_loss"] < 0.7 < values["r2"]
    for record in (classes, values):
        assert ("cv_score" in record) == ("kernel" in record) == (library == "fastklr")


@pytest.mark.parametrize("library", ["catboost", "lightgbm"])
@pytest.mark.parametrize("classes", [0, 3])
def test_tuned_peers_average_four_models(tmp_path, monkeypatch, library, classes):
    pytest.importorskip(library)
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    monkeypatch.setattr("benchmarks.contenders.boosting._MOST_TREES", 50)
    write_table(tmp_path, "classify/table" if classes else "regress/table", 240, classes)
    sources = Sources(tmp_path, tmp_path)
    (case,) = SUITES["tables"].find_cases(sources)
    data, peer = case.load(sources), CONTENDERS[f"{library}-tuned"].adapter(case.params)
    peer.fit(peer.convert(data.X), data.y)
    rows = peer.convert(data.X_test)
    outcome = {"predictions": peer.predict(rows), "probabilities": peer.probabilities(rows)}
    assert len(peer.models) == 4
    assert score(outcome, data, case.params)["accuracy" if classes else "r2"] > 0.7


@pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")
def test_the_references_of_the_special_cases(tmp_path, monkeypatch):
    texts, y = pd.DataFrame({"text": ["good film", "bad film", None, "bad"] * 5}), np.arange(20) % 2
    words = CONTENDERS["tfidf-logistic"].adapter({"model": "table_classifier"})
    words.fit(words.convert(texts), y)
    assert list(words.predict(words.convert(texts))) == list(y)

    pytest.importorskip("catboost")
    monkeypatch.chdir(tmp_path)
    calendar = CONTENDERS["catboost-calendar"].adapter({"model": "table_regressor"})
    times = ["2012-02-01T13:30:00Z", "2012-01-01T00:00:00Z"]
    rows = calendar.convert(pd.DataFrame({"time": times, "heat": [20, 30]}))
    assert rows.to_numpy().tolist() == [[20, 13.5, 2, 32], [30, 0, 6, 1]]
    calendar.fit(rows, np.array([1.0, 2.0]))
    assert not list(tmp_path.iterdir())


def test_ratios_to_the_baseline_by_hand():
    def record(case, contender, **fields):
        return {"case": case, "contender": contender, "status": "ok"} | fields

    records = [
        record("classify/a", "fastklr", log_loss=0.1, fit_s=8, cv_score=-0.12, kernel="rbf"),
        record("classify/a", "catboost", log_loss=0.4, fit_s=2),
        record("classify/b", "fastklr", log_loss=0.3, fit_s=1),
        record("classify/b", "catboost", log_loss=0.3, fit_s=16),
        record("classify/c", "fastklr", status="crashed"),
        record("classify/c", "catboost", log_loss=0.3, fit_s=1),
        record("regress/d", "fastklr", rmse=3.0, r2=0.75, fit_s=1, cv_score=0.7, kernel="rbf"),
        record("regress/d", "catboost", rmse=2.0, r2=0.9, fit_s=1),
    ]
    text = baseline_tables(records, ["catboost"])
    assert "| classify | fastklr | 2 of 3 | 0.500 | 1.000 (b) | 0.500 | 4.000 (a) |" in text
    assert "| classify/a | fastklr | 0.1 | 0.250 | 8 s | 4.000 | -0.1200 | -0.1000 | rbf |" in text
    assert "| regress/d | fastklr | 3 | 1.500 | 1 s | 1.000 | 0.7000 | 0.7500 | rbf |" in text
    assert "Mean loss" not in baseline_tables(records[:1], ["catboost"])


def test_ridge_reports_the_difference_of_predictions(tmp_path):
    results = results_of(tmp_path, "ridge", "--quick", "--repeats", "1")
    assert [r["status"] for r in results] == ["ok"] * 4
    assert all(0 < r["difference"] < 1e-4 and r["r2"] > 0.4 for r in results[1::2])
    assert "| Difference |" in (tmp_path / "out" / "results.md").read_text("utf-8")
