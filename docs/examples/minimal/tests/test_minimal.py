import numpy as np
import spectracage as sc
from spectracage.testing import check_explainer, check_indicator
from spectracage_minimal import Occlusion, Roughness


def test_roughness_conforms():
    check_indicator(Roughness())


def test_occlusion_conforms():
    check_explainer(Occlusion())


def test_occlusion_gives_the_terms_of_a_linear_model():
    weights, x = np.array([2.0, 0.0, -1.0]), np.array([1.0, 5.0, 3.0])
    explanation = sc.explain(lambda X: X @ weights, x, Occlusion())
    np.testing.assert_allclose(explanation.values[:, 0], weights * x)
