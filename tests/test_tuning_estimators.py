"""The CV estimators as members of scikit-learn."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from fastklr import SVCCV, KernelLogisticRegressionCV, LinearSVCCV, LogisticRegressionCV


@parametrize_with_checks(
    [SVCCV(), KernelLogisticRegressionCV(), LinearSVCCV(), LogisticRegressionCV()]
)
def test_estimator_checks(estimator, check):
    check(estimator)
