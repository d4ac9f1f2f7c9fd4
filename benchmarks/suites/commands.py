"""The suite of whole processes and of the text reader."""

from ..datasets import digits, libsvm_file
from ..generated import documents, waves
from ..spec import Case, Comparison, Loader, Suite

SVM = ("fastklr-svm", "libsvm-tools")
LINEAR = ("fastklr-linear", "liblinear-tools")
READERS = ("fastklr-reader", "sklearn-reader")

PROGRAM_COMPARISONS = (
    Comparison("svm-train", SVM[1:], SVM[0]),
    Comparison("svm-predict", SVM[1:], SVM[0], "predict_s"),
    Comparison("train", LINEAR[1:], LINEAR[0]),
    Comparison("predict", LINEAR[1:], LINEAR[0], "predict_s"),
    Comparison("load_svmlight", READERS[1:], READERS[0]),
)


def program(name: str, load: Loader, contenders: tuple[str, ...], /, **params: object) -> Case:
    """Declare a case whose contenders read its rows from a file."""
    return Case(name, load, {"model": "program", **params}, contenders)


A9A, IJCNN1, IMDB, GUIDE = (
    libsvm_file(name, "sparse") for name in ("a9a", "ijcnn1", "imdb", "svmguide1")
)
TINY = program("tiny", waves(50, 4), (SVM[0], LINEAR[0], "numpy-import"))
SMALL_TEXT = documents(1000, 2000, words=20)

SUITES = {
    "commands": Suite(
        "Whole processes on uncompressed text files, against Debian's programs: Fit is the train "
        "program and Batch the predict program. In the `read` cases Fit is the time of the reader "
        "in Python. The svmguide1 cases are those of LIBSVM's practical guide, each contender "
        "scaling with its own program. On the tiny file, a start-up ratio of 0.5 is twice the "
        "time of importing NumPy.",
        (),
        (
            program("a9a", A9A, SVM, flags="-c 1 -g 0.05 -m 2000"),
            program("read-a9a", A9A, READERS),
            program("ijcnn1", IJCNN1, SVM, flags="-c 32 -g 2 -m 2000"),
            program("read-ijcnn1", IJCNN1, READERS),
            program("imdb", IMDB, LINEAR),
            program("read-imdb", IMDB, READERS),
            program("svmguide1-raw", GUIDE, SVM),
            program("svmguide1-scaled", GUIDE, SVM, scaled=True),
            program("svmguide1-tuned", GUIDE, SVM, scaled=True, flags="-c 2 -g 2"),
            TINY,
        ),
        (
            program("digits", digits(), SVM, scaled=True, flags="-c 10"),
            program("text", SMALL_TEXT, LINEAR),
            program("read-text", SMALL_TEXT, READERS),
            TINY,
        ),
        (
            *PROGRAM_COMPARISONS,
            Comparison("Start-up (svm)", ("numpy-import",), SVM[0]),
            Comparison("Start-up (linear)", ("numpy-import",), LINEAR[0]),
        ),
        timeout=300,
    ),
}
