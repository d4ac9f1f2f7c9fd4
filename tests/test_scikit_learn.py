"""The estimators as members of scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastklr
from fastklr import SVC
from tests.helpers import (
    CLASSIFIERS,
    KLR,
    REGRESSORS,
    blobs,
    each_estimator,
    every,
    gram,
    two_and_many,
)

PEERS = [
    getattr(module, name)
    for module in (svm, linear_model)
    for name in fastklr.__all__
    if name in module.__all__
]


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


@pytest.mark.parametrize("peer", PEERS)
@two_and_many
@pytest.mark.filterwarnings("ignore")  # of the peer's deprecations, and of its max_iter
def test_a_peer_s_parameters_give_its_attributes_and_signs(peer, classes):
    X, y = blobs(80, 4, classes, distance=5)
    theirs = peer().fit(X, y)
    # Before it had this parameter, scikit-learn had only the legacy shapes.
    legacy = {"use_legacy_attributes": True} if peer.__name__ == "LogisticRegressionCV" else {}
    ours = getattr(fastklr, peer.__name__)(**legacy | theirs.get_params()).fit(X, y)
    assert hasattr(ours, "predict_proba") == hasattr(theirs, "predict_proba")
    public = [name for name in dir(theirs) if name.endswith("_") and not name.startswith("_")]
    for name in public:
        if hasattr(theirs, name):
            mine, reference = getattr(ours, name), getattr(theirs, name)
            assert np.ndim(mine) == np.ndim(reference), name
            if name not in ("support_", "support_vectors_", "dual_coef_"):
                assert np.shape(mine) == np.shape(reference), name
    assert np.corrcoef(ours.predict(X), theirs.predict(X))[0, 1] > 0.8


@every(CLASSIFIERS)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler().set_output(transform="pandas"), model),
        lambda model: GridSearchCV(model, {"class_weight": [None, "balanced"]}, cv=2),
        lambda model: CalibratedClassifierCV(model, cv=2),
        OneVsRestClassifier,
    ],
    ids=["pipeline", "grid", "calibrated", "one-vs-rest"],
)
def test_inside_other_estimators(make, wrap):
    X, y = blobs(90, 4, 3, distance=9)
    frame, names = pd.DataFrame(X, columns=list("abcd")), pd.Series(y).map("class {}".format)
    model = pickle.loads(pickle.dumps(clone(wrap(make())).fit(frame, names)))
    assert model.score(frame, names) > 0.9


@every(CLASSIFIERS | REGRESSORS)
@pytest.mark.parametrize("selector", [SelectFromModel, RFE])
def test_feature_selection_finds_the_informative_column(make, selector):
    y = np.arange(100) % 2
    X = np.random.default_rng(0).normal(size=(100, 2)) / 4 + np.outer(y, [0, 1])
    model = make(kernel="linear") if "kernel" in make().get_params() else make()
    assert_array_equal(selector(model).fit(X, y).get_support(), [False, True])


@every(CLASSIFIERS)
def test_class_weight_names_labels_that_look_like_numbers(make):
    X, y = blobs(60, 4, distance=3)
    named = make(class_weight={"1": 2}).fit(X, y.astype(str))
    assert_array_equal(
        named.decision_function(X), make(class_weight={1: 2}).fit(X, y).decision_function(X)
    )
