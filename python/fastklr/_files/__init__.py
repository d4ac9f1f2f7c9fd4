"""Data and model files. Only `storage` and `svmlight` need scikit-learn or SciPy."""
