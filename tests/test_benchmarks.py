"""The benchmark suite's optimality checks, its baseline and its command."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from benchmarks.cli import main
from benchmarks.contenders import CONTENDERS
from benchmarks.newton_cg import NewtonCG
from benchmarks.optimality import kernel_product, klr_optimality, rbf, svc_optimality
from benchmarks.ratios import Ratio, mean_ratio, ratio
from benchmarks.spec import Comparison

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
