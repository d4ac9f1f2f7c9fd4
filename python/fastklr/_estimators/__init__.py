"""The scikit-learn interface: checks and conversions around `_fitting` and `_models`."""
