"""The estimators as members of scikit-learn."""

from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastklr import SVC
from tests.helpers import KLR, blobs, each_estimator, gram


@parametrize_with_checks([SVC(), SVC(probability=True), KLR(), KLR(n_components=10)])
def test_estimator_checks(estimator, check):
    check(estimator)


@each_estimator
def test_cross_validation_splits_a_precomputed_kernel(make):
    X, y = blobs()
    precomputed, built_in = (
        cross_val_predict(make(**kernel, tol=1e-11), rows, y, method="decision_function")
        for kernel, rows in [({"kernel": "precomputed"}, gram(X, X)), ({"gamma": 0.2}, X)]
    )
    assert_allclose(precomputed, built_in, atol=2e-5)
