"""Cross-validated search for C and gamma.

Only `base`, `scorers` and the two modules of estimators import scikit-learn.
"""
