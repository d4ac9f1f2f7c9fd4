"""fastklr-svm-predict, which stands in for LIBSVM's svm-predict."""

from collections.abc import Sequence

from fastklr._drop_in.prediction import prediction_command


def main(words: Sequence[str] | None = None) -> int:
    return prediction_command("fastklr-svm-predict", " (classification)").run(words)
