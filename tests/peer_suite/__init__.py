"""Runs scikit-learn's installed tests on our estimators; see tests/test_scikit_learn_suite.py."""
