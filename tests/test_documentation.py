"""The Python samples in the README and the manual run as printed."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SAMPLES = [
    pytest.param(code, id=page.name)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for code in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
]


@pytest.mark.parametrize("code", SAMPLES)
def test_sample_fits_a_model(code):
    names = {}
    exec(code, names)
    assert names["model"].converged_
