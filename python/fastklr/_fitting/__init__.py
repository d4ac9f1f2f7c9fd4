"""From checked arrays to fitted models, for estimators and commands; no scikit-learn here."""
