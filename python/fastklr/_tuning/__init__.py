"""Cross-validated search for C and gamma. Only the estimator modules import scikit-learn."""
