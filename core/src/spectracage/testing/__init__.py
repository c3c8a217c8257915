"""Conformance checks for plugins. Each raises ``AssertionError`` and says what is wrong.

One call runs every check::

    def test_conforms():
        check_indicator(Roughness())

For one pytest case per check::

    @pytest.mark.parametrize("check", INDICATOR_CHECKS)
    def test_conforms(check):
        check_indicator("roughness", only=check)
"""

from spectracage._base.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__)
