"""scikit-learn's own tests of the classes that we replace, as installed, run on ours."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from tests.peer_suite.differences import DIFFERENCES

MODULES = [
    "sklearn.svm.tests.test_svm",
    "sklearn.svm.tests.test_sparse",
    "sklearn.linear_model.tests.test_logistic",
    "sklearn.linear_model.tests.test_perceptron",
]


def test_only_the_deliberate_differences_fail(tmp_path):
    # Another process keeps the patches, and scikit-learn's pytest settings, apart from our tests.
    root = Path(__file__).parents[1].as_posix()
    (tmp_path / "pytest.ini").write_text(f'[pytest]\npythonpath = "{root}"\n', encoding="utf-8")
    options = ["-q", "--tb=no", "-p", "tests.peer_suite.plugin", "--junitxml=report.xml"]
    command = [sys.executable, "-m", "pytest", *options, "--pyargs", *MODULES]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode in (0, 1), run.stdout + run.stderr

    cases = list(ElementTree.parse(tmp_path / "report.xml").iter("testcase"))
    failures = {
        case.get("name"): problem.get("message")
        for case in cases
        for problem in case
        if problem.tag in ("failure", "error")
    }
    allowed = {f"test_{name}" for names in DIFFERENCES.values() for name in names.split()}
    assert {name: why for name, why in failures.items() if name.split("[")[0] not in allowed} == {}
    assert "test_dtype_match" in {name.split("[")[0] for name in failures}, "ours were not tested"
    skipped = sum(case.find("skipped") is not None for case in cases)
    assert len(failures) < (len(cases) - skipped) / 3
