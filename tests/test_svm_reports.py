"""What the fitting functions report beyond the model: LIBSVM's summaries and probability models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.model_selection import KFold, cross_val_predict

from fastklr import SVC, NuSVC, _core
from fastklr._fitting.kernel_setup import KernelChoice, set_up_kernel
from fastklr._fitting.limits import Limits
from fastklr._fitting.one_class import fit_one_class
from fastklr._fitting.svr import fit_nu_svr, fit_svr
from fastklr._fitting.targets import Targets
from tests.helpers import blobs, gram, run_python

LIMITS = Limits(tolerance=1e-6, threads=1)


def problem_of(X, y):
    targets = Targets.of_values(np.asarray(y, float), np.ones(len(X)))
    return set_up_kernel(X, targets, KernelChoice("rbf", 0.2, 3, 0), threads=1)


@pytest.mark.parametrize("make", [SVC, NuSVC])
def test_each_pair_is_summarised_as_libsvm_does(make):
    X, y = blobs(150, classes=3)
    summary = make(gamma=0.2, tol=1e-8).fit(X, y)._subproblems_
    for number, left_out in enumerate([2, 1, 0]):
        theirs = getattr(svm, make.__name__)(gamma=0.2, tol=1e-8)
        theirs.fit(X[y != left_out], y[y != left_out])
        beta, vectors = theirs.dual_coef_[0], theirs.support_vectors_
        objective = beta @ gram(vectors, vectors) @ beta / 2 - (make is SVC) * np.abs(beta).sum()
        assert summary["objective"][number] == pytest.approx(objective, rel=1e-5)
        assert summary["rho"][number] == pytest.approx(theirs.intercept_[0], abs=1e-5)
        assert summary["support"][number] == len(beta)
        assert summary["bounded"][number] == np.isclose(abs(beta), summary["C"][number]).sum()


@pytest.mark.parametrize(
    ("fit", "peer"), [(fit_svr, svm.SVR(epsilon=0.3)), (fit_nu_svr, svm.NuSVR(nu=0.3))]
)
def test_the_noise_scale_is_out_of_fold_and_ignores_outliers(fit, peer):
    X = blobs(600)[0]
    y = np.sin(X[:, 0]) + np.random.default_rng(0).laplace(0, 0.3, 600)
    y[0] = 500
    folds = KFold(5, shuffle=True, random_state=0)
    residuals = y - cross_val_predict(peer.set_params(C=10, gamma=0.2), X, y, cv=folds)
    model = fit(problem_of(X, y), 10, 0.3, True, LIMITS).model
    assert_allclose(model.calibration, [np.abs(residuals[1:]).mean()], rtol=0.06)


def test_density_marks_rank_the_training_scores():
    X = blobs(1000)[0]
    model = fit_one_class(problem_of(X, []), 0.5, True, LIMITS).model
    decisions = model.decisions(X, _core.Run(1))
    probabilities = model.inlier_probabilities(decisions)
    assert model.calibration.shape == (10,)
    assert_allclose(probabilities, decisions.argsort().argsort() / 1000, atol=0.08)
    assert (probabilities.min(), probabilities.max()) == (0.001, 0.999)
    assert fit_one_class(problem_of(X[:9], []), 0.5, True, LIMITS).model.calibration.size == 0


def test_fitting_needs_neither_scikit_learn_nor_scipy():
    modules = ", ".join(f"fastklr._fitting.{name}" for name in ("svc", "svr", "one_class"))
    result = run_python("-c", f"import sys, {modules}; print(*sys.modules)")
    assert "fastklr._fitting.svr" in result.stdout
    assert not {"sklearn", "scipy"} & set(result.stdout.split())
