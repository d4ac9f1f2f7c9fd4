"""scikit-learn's newer names, subclasses, and models that are built by hand."""

from itertools import permutations

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.callback import FitCallback

from fastklr import SVC, LinearSVC, LogisticRegression, LogisticRegressionCV, Perceptron
from tests.helpers import CLASSIFIERS, ESTIMATORS, KLR, blobs, dense_and_sparse, every

pytestmark = pytest.mark.filterwarnings("ignore:The best model is no better")

X, Y = blobs(80, 4)


@pytest.mark.parametrize(("alpha", "C"), [(0.25, 4), (0, np.inf)])
def test_alpha_is_the_inverse_of_C(alpha, C):
    model = LogisticRegression(alpha=alpha, C="deprecated").fit(X, Y)
    assert_array_equal(model.coef_, LogisticRegression(C=C).fit(X, Y).coef_)
    assert model.solver_ == "lbfgs"
    with pytest.raises(ValueError, match="not both"):
        model.set_params(C=2).fit(X, Y)


def test_alphas_are_the_inverses_of_Cs():
    alphas = [49.0, 0.1, 3.0]
    model = LogisticRegressionCV(alphas=alphas).fit(X, Y)
    reference = LogisticRegressionCV(Cs=1 / np.array(alphas)).fit(X, Y)
    assert model.alphas_.tolist() == alphas
    assert model.alpha_ == pytest.approx(1 / reference.C_)
    assert_array_equal(model.scores_, reference.scores_)
    model.set_params(refit=False).fit(X, Y)
    assert model.alpha_ == pytest.approx(np.take(alphas, model.scores_[:, 0].argmax(axis=1)).mean())
    assert_allclose(model.set_params(alphas=3).fit(X, Y).alphas_, [1e4, 1, 1e-4])
    with pytest.raises(ValueError, match="not both"):
        model.set_params(Cs=4).fit(X, Y)


@pytest.mark.parametrize(
    ("given", "meant"), [({}, "neg_log_loss"), ({"scoring": None}, "accuracy")]
)
def test_scoring_none_is_accuracy(given, meant):
    model, reference = (
        LogisticRegressionCV(3, **options).fit(X, Y) for options in (given, {"scoring": meant})
    )
    assert_array_equal(model.scores_, reference.scores_)
    assert model.score(X, Y) == np.mean(model.predict(X) == Y)


@every(ESTIMATORS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_tol_zero_asks_for_the_optimum(make):
    model, reference = make(tol=0).fit(X, Y), make(tol=1e-9).fit(X, Y)
    assert model.objective_ == pytest.approx(reference.objective_, rel=1e-7)


@pytest.mark.parametrize("base", [LogisticRegression, LinearSVC, Perceptron, KLR])
def test_predictions_follow_a_subclass_s_decision_function(base):
    class Shifted(base):
        def decision_function(self, X):
            return super().decision_function(X) - 1

    model, scores = Shifted().fit(X, Y), base().fit(X, Y).decision_function(X) - 1
    assert_array_equal(model.predict(X), scores > 0)
    if hasattr(model, "predict_proba"):
        assert_allclose(model.predict_proba(X)[:, 1], expit(scores))
        assert_allclose(model.predict_log_proba(X)[:, 1], np.log(expit(scores)))


def test_log_probabilities_follow_a_subclass_s_probabilities():
    class Smoothed(LogisticRegression):
        def predict_proba(self, X):
            return 0.1 + 0.8 * super().predict_proba(X)

    model = Smoothed().fit(X, Y)
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))


@every(CLASSIFIERS)
def test_classes_can_be_assigned(make):
    model = make()
    model.classes_ = [5, 6]
    assert_array_equal(model.classes_, [5, 6])
    positions = model.fit(X, Y).predict(X)
    model.classes_ = ["no", "yes"]
    assert_array_equal(model.predict(X), np.take(["no", "yes"], positions))


@pytest.mark.parametrize("base", [LogisticRegression, LinearSVC, SVC, KLR])
def test_a_subclass_s_own_parameters_are_not_checked(base):
    class Own(base):
        def __init__(self, C=2, alpha="auto", nu=-1):
            super().__init__(C=C)
            self.alpha, self.nu = alpha, nu

    assert Own().fit(X, Y).objective_ == base(C=2).fit(X, Y).objective_
    with pytest.raises(ValueError, match="'C' parameter"):
        Own(C=-1).fit(X, Y)


@pytest.mark.parametrize("order", [*permutations(["classes_", "coef_", "intercept_"])])
def test_a_model_is_built_by_hand_in_any_order(order):
    fitted, model = LogisticRegression().fit(*blobs(60, 4, 3)), LogisticRegression()
    for name in order:
        setattr(model, name, getattr(fitted, name))
    assert_array_equal(model.predict_proba(X), fitted.predict_proba(X))
    assert_array_equal(model.predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    ("interface", "kind"), [("sparray", sparse.csr_array), ("spmatrix", sparse.csr_matrix)]
)
def test_sparse_attributes_follow_the_configuration(interface, kind):
    with sklearn.config_context(sparse_interface=interface):
        svc = SVC(kernel="linear").fit(sparse.csr_array(X), Y)
        linear = LogisticRegression().fit(X, Y).sparsify()
        for values in (svc.coef_, svc.dual_coef_, svc.support_vectors_, linear.coef_):
            assert type(values) is kind


@dense_and_sparse
def test_a_linear_kernel_s_coef_is_read_only(form):
    coef = SVC(kernel="linear").fit(form(X), Y).coef_
    with pytest.raises(ValueError, match="read-only"):
        coef *= 2


def test_paths_and_their_mean_when_a_fold_lacks_a_class():
    X, y = blobs(90, 4, 3, distance=6)
    rows = np.arange(90)
    splits = [(rows[:60], rows[60:]), (rows[y != 1], rows[:30])]
    model = LogisticRegressionCV([1.0], cv=splits, refit=False).fit(X, y)
    whole, lacking = model.coefs_paths_[:, 0, 0]
    assert_array_equal(model.coef_, whole[:, :-1])
    expected = LogisticRegression().fit(X[y != 1], y[y != 1]).predict(X)
    assert_array_equal((X @ lacking[:, :-1].T + lacking[:, -1]).argmax(axis=1), expected)


def test_callbacks_see_the_fitted_model():
    events = []

    class Recorder(FitCallback):
        def setup(self, estimator, context):
            events.append("setup")

        def on_fit_task_begin(self, estimator, context, *, X=None):
            events.append(X.shape)

        def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
            events.append(fitted_estimator.score(X, Y))

        def teardown(self, estimator, context):
            events.append("teardown")

    model = LogisticRegression().set_callbacks(Recorder()).fit(X, Y)
    assert events == ["setup", X.shape, model.score(X, Y), "teardown"]
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X, 0 * Y)
    assert events[4:] == ["setup", X.shape, "teardown"]
