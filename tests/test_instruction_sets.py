"""The run-time choice of instruction set."""

import platform
import re
import shutil
import subprocess

import pytest

from fastklr import SVC, _core, build_info
from tests.helpers import KLR, blobs, run_python

SUPPORTED = build_info()["supported_instruction_sets"]
OTHERS = [name for name in SUPPORTED if name != build_info()["instruction_set"]]
REPORT = "import fastklr; print(fastklr.build_info()['instruction_set'])"


@pytest.mark.parametrize("name", [*SUPPORTED, ""])
def test_variable_forces_a_set_and_the_default_is_the_best(name):
    assert run_python("-c", REPORT, FASTKLR_SIMD=name).stdout.strip() == (name or SUPPORTED[-1])


def test_unknown_set_is_refused_with_the_choices():
    error = run_python("-c", REPORT, FASTKLR_SIMD="mmx").stderr
    assert "ValueError: FASTKLR_SIMD is 'mmx'" in error
    assert ", ".join(SUPPORTED) in error


@pytest.mark.parametrize("name", OTHERS)
def test_engine_passes_with_the_other_sets(name):
    options = ["-q", "--tb=line", "-p", "no:cacheprovider"]
    result = run_python("-m", "pytest", *options, "tests/test_kernel_engine.py", FASTKLR_SIMD=name)
    assert result.returncode == 0, result.stdout + result.stderr


# CPUID's bits for x86-64-v3 and v4, by register.
VERSION_3 = [(0, bit) for bit in (0, 9, 12, 13, 19, 20, 22, 23, 26, 28, 29)]
VERSION_3 += [(1, 3), (1, 5), (1, 8), (2, 0), (2, 5)]
VERSION_4 = [(1, 16), (1, 17), (1, 28), (1, 30), (1, 31)]


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")
@pytest.mark.parametrize("missing", [None, *VERSION_3, *VERSION_4])
def test_a_set_needs_every_feature_that_its_code_may_use(missing):
    registers = [0, 0, 0]
    for register, bit in {*VERSION_3, *VERSION_4} - {missing}:
        registers[register] |= 1 << bit
    best = "sse2" if missing in VERSION_3 else "avx2" if missing in VERSION_4 else "avx512"
    assert _core.instruction_sets_for(*registers)[-1] == best


def objectives():
    X, y = blobs(2100, 20, 3)
    return [
        model.fit(X, y).objective_ for model in (SVC(C=10), KLR(C=10), KLR(C=10, n_components=100))
    ]


@pytest.mark.parametrize("name", OTHERS)
def test_other_sets_change_a_model_by_no_more_than_tol(name):
    code = f"from {__name__} import objectives; print(*objectives())"
    theirs = map(float, run_python("-c", code, FASTKLR_SIMD=name).stdout.split())
    for other, own, tol in zip(theirs, objectives(), (1e-3, 1e-6, 1e-6), strict=True):
        assert other == pytest.approx(own, rel=tol)


def calibration():
    return SVC(probability=True, tol=1e-9).fit(*blobs(1200, 20, 3)).probA_


@pytest.mark.parametrize("name", OTHERS)
def test_platt_s_folds_follow_tol(name):
    code = f"from {__name__} import calibration; print(*calibration())"
    theirs = [float(word) for word in run_python("-c", code, FASTKLR_SIMD=name).stdout.split()]
    assert theirs == pytest.approx(calibration(), rel=1e-4)


@pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64") or not shutil.which("objdump"),
    reason="reads x86-64 code with objdump",
)
def test_newer_instructions_stay_in_their_own_functions():
    """The linker keeps one copy of a shared inline function, which an older CPU must run."""
    command = ["objdump", "-d", "--no-show-raw-insn", _core.__file__]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    functions = re.findall(r"<(\S+)>:\n((?:.+\n)*)", listing)
    if not any("4simd4avx2" in name for name, _ in functions):
        pytest.skip("the extension is stripped of its symbols")
    for name, code in functions:
        if "%zmm" in code or "%k1" in code:
            assert "avx512" in name
        elif "\tv" in code:
            assert "avx" in name
