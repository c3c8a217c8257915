"""On simulated spectra of Lorentzian peaks, whose true shifts are known."""

import numpy as np
import pytest
import spectracage as sc
from spectracage.testing import EXPLAINER_CHECKS, check_explainer
from spectracage_raman import PeakShift

AXIS = np.arange(400.0, 1100.0)


def spectrum(first=520.0, second=950.0):
    def lorentzian(centre, fwhm):
        return 1 / (1 + (2 * (AXIS - centre) / fwhm) ** 2)

    return 0.2 + 2e-4 * AXIS + lorentzian(first, 8) + 0.4 * lorentzian(second, 20)


def stress(X):
    """Minus 250 per unit shift of the first peak, whose top is found by a parabola."""
    left, middle, right = X[:, 119:122].T
    return -250 * (left - right) / (2 * (left - 2 * middle + right))


@pytest.mark.parametrize("check", EXPLAINER_CHECKS)
def test_conforms(check):
    check_explainer(PeakShift(), only=check)


def test_finds_the_peaks_and_their_widths():
    found = sc.explain(stress, spectrum(), PeakShift(), sigma=0.005, axis=AXIS).arrays
    np.testing.assert_allclose(found["position"], [520, 950])
    np.testing.assert_allclose(found["fwhm"], [8, 20], rtol=0.1)


def test_slopes_equal_those_of_truly_shifted_peaks():
    weights = np.column_stack([np.sin((AXIS - 520) / 5), np.sin((AXIS - 950) / 12)])
    found = sc.explain(lambda X: X @ weights, spectrum(), PeakShift(0.1), sigma=0.005, axis=AXIS)
    first = (spectrum(first=520.1) - spectrum(first=519.9)) @ weights / 0.2
    second = (spectrum(second=950.1) - spectrum(second=949.9)) @ weights / 0.2
    np.testing.assert_allclose(found.arrays["slope"], [first, second], atol=0.02)


def test_only_the_peak_that_the_model_reads_gets_weight():
    values = sc.explain(stress, spectrum(), PeakShift(0.1), sigma=0.005, axis=AXIS).values[:, 0]
    assert values[120] == pytest.approx(-250, rel=0.1)
    assert np.count_nonzero(values) == 1


def test_a_descending_axis_gives_the_same_slopes():
    rising = sc.explain(stress, spectrum(), PeakShift(), sigma=0.005, axis=AXIS)
    falling = sc.explain(
        lambda X: stress(X[:, ::-1]), spectrum()[::-1], PeakShift(), sigma=0.005, axis=AXIS[::-1]
    )
    np.testing.assert_allclose(falling.values[::-1], rising.values)


def test_a_spectrum_without_peaks_says_so():
    flat = sc.explain(lambda X: X.sum(axis=1), AXIS / 1000, PeakShift(), sigma=0.005, axis=AXIS)
    assert not flat.values.any()
    assert "No peak" in flat.notes[0]


def test_it_needs_an_axis():
    with pytest.raises(sc.DataError, match="wavenumbers"):
        sc.explain(stress, spectrum(), PeakShift(), sigma=0.005)
