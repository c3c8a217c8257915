"""Conformance checks for plugins. Each raises ``AssertionError`` and says what is wrong.

One call runs every check::

    def test_conforms():
        check_indicator(Roughness())

For one pytest case per check::

    @pytest.mark.parametrize("check", INDICATOR_CHECKS)
    def test_conforms(check):
        check_indicator("roughness", only=check)
"""

from spectracage.testing._aggregator import AGGREGATOR_CHECKS, check_aggregator
from spectracage.testing._explainer import EXPLAINER_CHECKS, check_explainer
from spectracage.testing._indicator import INDICATOR_CHECKS, check_indicator
from spectracage.testing._model import MODEL_CHECKS, check_model

__all__ = [
    "AGGREGATOR_CHECKS",
    "EXPLAINER_CHECKS",
    "INDICATOR_CHECKS",
    "MODEL_CHECKS",
    "check_aggregator",
    "check_explainer",
    "check_indicator",
    "check_model",
]
