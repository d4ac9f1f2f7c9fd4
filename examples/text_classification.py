"""Sort texts by topic, with sparse tf-idf features.

The texts are SciPy's own documentation, labelled by subpackage, so nothing is downloaded. For your
own, name a folder that has a subfolder of UTF-8 files for each class.
"""

import argparse
import inspect
from importlib import import_module
from time import perf_counter

import numpy as np
from sklearn.datasets import load_files
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import train_test_split

from fastklr import SVC, KernelLogisticRegression, LinearSVC, LogisticRegressionCV

SUBPACKAGES = ("interpolate", "linalg", "ndimage", "optimize", "signal", "special", "stats")


def scipy_summaries() -> tuple[list[str], list[str]]:
    """The prose that opens each docstring. What follows it would give the subpackage away."""
    topics = {}
    for topic in SUBPACKAGES:
        module = import_module(f"scipy.{topic}")
        for name in sorted(module.__all__):
            member = getattr(module, name)
            text = (inspect.getdoc(member) or "").split("\n---")[0].rsplit("\n\n", 1)[0]
            if callable(member) and len(text) > 30:
                topics[text] = topic
    return list(topics), list(topics.values())


def texts_in(folder: str) -> tuple[list[str], list[str]]:
    files = load_files(folder, encoding="utf-8", decode_error="replace")
    return files.data, [files.target_names[label] for label in files.target]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="your own texts")
    folder = parser.parse_args().folder
    texts, topics = texts_in(folder) if folder else scipy_summaries()
    train, test, y_train, y_test = train_test_split(texts, topics, stratify=topics, random_state=0)
    words = TfidfVectorizer(sublinear_tf=True, stop_words="english")
    X_train, X_test = words.fit_transform(train), words.transform(test)
    print(f"{len(train)} training texts, {X_train.shape[1]} words, {len(set(topics))} topics\n")

    logistic = LogisticRegressionCV()
    # Rows of tf-idf have length 1, for which gamma = 1 is a good start.
    kernel_models = SVC(C=10, gamma=1, probability=True), KernelLogisticRegression(C=1000, gamma=1)
    for model in (LinearSVC(), logistic, *kernel_models):
        start = perf_counter()
        model.fit(X_train, y_train)
        line = f"{type(model).__name__:25} {perf_counter() - start:5.2f} s"
        line += f"  accuracy {accuracy_score(y_test, model.predict(X_test)):.3f}"
        if hasattr(model, "predict_proba"):
            line += f"  log loss {log_loss(y_test, model.predict_proba(X_test)):.3f}"
        print(line)

    print("\nThe words that speak most for each topic, in the logistic model:")
    weights = logistic.coef_
    if len(weights) == 1:  # two classes share a row, which favours the second
        weights = np.vstack([-weights, weights])
    for topic, row in zip(logistic.classes_, weights, strict=True):
        print(f"  {topic:12}", ", ".join(words.get_feature_names_out()[np.argsort(-row)[:6]]))


if __name__ == "__main__":
    main()
