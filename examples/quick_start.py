"""Fit both models on scikit-learn's handwritten digits, and score them on held-out rows."""

from time import perf_counter

from sklearn.datasets import load_digits
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import train_test_split

from fastklr import SVC, KernelLogisticRegression

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

for model in (KernelLogisticRegression(C=100), SVC(C=10, probability=True)):
    start = perf_counter()
    model.fit(X_train, y_train)
    seconds = perf_counter() - start
    accuracy = accuracy_score(y_test, model.predict(X_test))
    loss = log_loss(y_test, model.predict_proba(X_test))
    print(f"{model}: fitted in {seconds:.2f} s, accuracy {accuracy:.3f}, log loss {loss:.3f}")
