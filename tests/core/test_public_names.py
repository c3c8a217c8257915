import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = sorted(path.name for path in ROOT.glob("plugins/*/src/spectracage_*"))


@pytest.mark.parametrize(
    "module", ["spectracage", "spectracage.numerics", "spectracage.testing", *PACKAGES]
)
def test_every_public_name_is_in_the_manual(module):
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    names = importlib.import_module(module).__all__
    assert [name for name in names if f"`{name}`" not in manual and f"`{name}(" not in manual] == []
