"""Transmittance among absorbances, and the other way round."""

import attrs
import numpy as np
import pytest
import spectracage as sc
from spectracage_diagnosis import repair
from spectracage_formats import read


def faults(cage, X):
    return set(cage.assess(X).details["diagnosis"]["fault"].tolist())


@pytest.mark.parametrize("full", [1, 100])
def test_transmittance_among_absorbances_is_named_and_left_as_it_is(cage, new, full):
    repaired = repair(cage, X := full * 10**-new.X)
    assert faults(cage, X) == set(repaired.fault.tolist()) == {"units"}
    assert not (repaired.mended | repaired.first.accepted).any()


@pytest.mark.slow
def test_absorbance_among_reflectances_is_named(mixtures, new):
    data = mixtures()
    cage = sc.Runner("pls", ["diagnosis"]).fit(attrs.evolve(data, X=100 * 10**-data.X))
    assert faults(cage, new.X) == {"units"}


def test_a_spectrum_that_is_only_upside_down_is_not_in_other_units(cage, new):
    assert "units" not in faults(cage, np.vstack([2 - new.X, -new.X, 0 * new.X]))


@pytest.mark.slow
def test_measured_transmittance_is_not_blamed_on_a_baseline_or_a_shift(shared_data):
    meat = read(shared_data / "meat" / "tecator.csv", target="fat").data
    cage = sc.Runner("pls").fit(meat[:170])
    assert all("other units" in reason for reason in cage.assess(100 * 10 ** -meat.X[170:]).reasons)
