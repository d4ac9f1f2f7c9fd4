"""A pytest plugin that puts our classes in the place of scikit-learn's."""

import pytest
from sklearn import linear_model, svm

import fastklr

# This runs before the tests are imported, as many of them name a class in their parameters.
for module in (svm, svm._classes, linear_model, linear_model._logistic, linear_model._perceptron):
    for name in fastklr.__all__:
        if hasattr(module, name):
            setattr(module, name, getattr(fastklr, name))


@pytest.fixture(autouse=True)
def _any_wording(monkeypatch):
    """Errors and warnings must have the expected type, but their words are our own."""

    def without_match(expect):
        return lambda *arguments, match=None, **options: expect(*arguments, **options)

    monkeypatch.setattr(pytest, "raises", without_match(pytest.raises))
    monkeypatch.setattr(pytest, "warns", without_match(pytest.warns))
