"""Fitted models as plain arrays. They need NumPy and the extension alone."""
