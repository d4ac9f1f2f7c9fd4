"""The peer of the ``fastklr`` command: what a user would write with pandas and scikit-learn."""

import argparse

import joblib
import pandas as pd


def fit(args: argparse.Namespace) -> None:
    """Cross-validate a standardised model, fit it on all rows and save it."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    X = pd.read_csv(args.files[0])
    y = X.pop(args.target)
    final = SVC(C=args.C, gamma=args.gamma) if args.model == "svc" else LogisticRegression(C=args.C)
    model = make_pipeline(StandardScaler(), final)
    print(cross_val_score(model, X, y).mean())
    joblib.dump(model.fit(X, y), args.o)


def predict(args: argparse.Namespace) -> None:
    """Write a column of predictions."""
    model, table = joblib.load(args.files[0]), pd.read_csv(args.files[1])
    pd.Series(model.predict(table[model.feature_names_in_])).to_csv(args.o, index=False)


def evaluate(args: argparse.Namespace) -> None:
    """Print a confusion matrix against the last column."""
    model, table = joblib.load(args.files[0]), pd.read_csv(args.files[1])
    print(pd.crosstab(table.iloc[:, -1], model.predict(table[model.feature_names_in_])))


def info(args: argparse.Namespace) -> None:
    """Describe a saved model."""
    print(joblib.load(args.files[0]))


if __name__ == "__main__":
    verbs = {verb.__name__: verb for verb in (fit, predict, evaluate, info)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=verbs)
    parser.add_argument("files", nargs="+")
    for option in ("--target", "--model", "-o"):
        parser.add_argument(option)
    for option in ("-C", "--gamma"):
        parser.add_argument(option, type=float)
    arguments = parser.parse_args()
    verbs[arguments.verb](arguments)
