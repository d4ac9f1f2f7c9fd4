"""fastklr-linear-predict, which stands in for LIBLINEAR's predict."""

from collections.abc import Sequence

from fastklr._drop_in.prediction import prediction_command


def main(words: Sequence[str] | None = None) -> int:
    return prediction_command("fastklr-linear-predict", "").run(words)
