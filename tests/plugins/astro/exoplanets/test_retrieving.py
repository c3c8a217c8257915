import attrs
import numpy as np
import pytest
import spectracage as sc
import spectracage_exoplanets as exo
from spectracage_exoplanets._measured._spectrum import with_few_bins
from spectracage_exoplanets._retrieving._setups import MOLECULES
from spectracage_exoplanets._transmission._forward_model import Depths
from spectracage_exoplanets._transmission._retrieval import Retrieval
from spectracage_forward_model import posterior

pytestmark = pytest.mark.slow

SIMULATOR = exo.TransmissionSimulator(np.geomspace(1, 10, 30))
PLANET = {"planet_mass": 89, "planet_radius": 14.3, "star_rad": 0.92}
AIR = {"planet_temp": 1000, "H2O": -4, "CO2": -6, "cloud": -2}
FEW = dict.fromkeys([*MOLECULES[2:], "haze", "cloud_cover", "spots"])
SMALL = {"model": "ridge", "simulations": 200}


def observe(**air):
    depth = SIMULATOR.depth(PLANET | AIR | air)[0]
    return exo.Spectrum(SIMULATOR.wavelength, depth, np.full(30, 5e-5), SIMULATOR.edges)


@pytest.fixture(scope="module")
def cage():
    return exo.fit_retrieval(observe(), planet=PLANET, priors=FEW, **SMALL)


@pytest.fixture(scope="module")
def found(cage):
    return posterior(cage, observe(), draws=200)


def test_the_truth_is_recovered_though_the_radius_was_given_at_another_pressure(found):
    table = found.to_frame(0.95)
    for name, truth in AIR.items():
        assert table.loc[name, "lower"] < truth < table.loc[name, "upper"]
    assert table.loc["planet_temp", "upper"] - table.loc["planet_temp", "lower"] < 400
    assert min(found.detections.values()) > 5


def test_with_the_planet_known_another_level_or_size_is_vetoed(cage, tmp_path):
    cage.save(tmp_path / "planet.cage")
    depth = observe().depth
    larger = depth.mean() + 10 * (depth - depth.mean())
    verdict = sc.Cage.load(tmp_path / "planet.cage").assess([depth, depth / 2, larger])
    assert (verdict.indicator_values["exoplanets.forward-model"] < 0).tolist() == [1, 0, 0]


def test_a_molecule_that_was_left_out_is_named(cage):
    found = posterior(cage, observe(SO2=-4.5), draws=100)
    assert (found.misfit[0].name, found.fit.reproduced) == ("SO2", False)


def test_mixing_ratios_never_add_up_to_more_than_one():
    depths = Depths(SIMULATOR, ["H2O", "CO2", "planet_temp"], PLANET)
    spectra = depths(np.array([[-0.4, -0.4, 1000], [-0.2, -0.2, 1000]]))
    assert np.isnan(spectra).all(axis=1).tolist() == [False, True]


def test_an_explanation_is_summed_by_molecule(cage, found):
    why = cage.explain(observe(), "perturb-c.contrast", output="H2O")
    summed = exo.by_molecule(why, found)
    np.testing.assert_allclose(summed.values.sum(axis=0), why.values.sum(axis=0), atol=1e-9)
    assert any(low < 4.3 < high for low, high in summed.bands["CO2"])
    assert len(summed.bands["H2O"]) > 1
    assert list(summed.to_frame().index)[:2] == ["H2O", "CO2"]
    assert f"network's own H2O of {found.prediction[0]:.2f}" in summed.notes[0]


def test_an_outside_simulator_gets_the_planet_and_the_bins():
    def depth(atmosphere, edges):
        band = np.exp(-np.square(edges.mean(axis=1) - 2))
        return atmosphere["planet_mass"] * 1e-5 * np.logaddexp(0, atmosphere["H2O"] + 6) * band

    measured = attrs.evolve(observe(), depth=0.0203 + depth(PLANET | AIR, SIMULATOR.edges))
    priors = {"H2O": (-9, -1)}
    cage = exo.fit_retrieval(measured, planet=PLANET, priors=priors, simulator=depth, **SMALL)
    found = posterior(cage, measured, draws=100)
    assert np.median(found.samples) == pytest.approx(-4, abs=0.02)
    assert found.detections["H2O"] > 10


def test_overlapping_instruments_are_merged_apart():
    low = np.linspace(1, 2, 301)[:-1]
    edges = np.c_[low, low + 1 / 300]
    parts = [exo.Spectrum(edges.mean(axis=1), np.full(300, d), np.ones(300), edges) for d in (2, 3)]
    merged = with_few_bins(joined := exo.join(*parts, names=["blue", "red"]))
    assert len(merged) == 300
    np.testing.assert_allclose(merged.depth, np.where(merged.instrument == "blue", 2, 3))
    np.testing.assert_allclose(joined.on_grid(merged.wavelength).X[0], merged.depth)


def test_the_ensemble_is_trained_once_and_its_refits_are_single_networks(monkeypatch):
    pytest.importorskip("torch")
    trained, fit = [], Retrieval.fit

    def counted(learner, X, y, rng):
        trained.append((learner.members, len(X)))
        return fit(learner, X, y, rng)

    monkeypatch.setattr(Retrieval, "fit", counted)
    model = Retrieval(members=3, epochs=2)
    cage = exo.fit_retrieval(observe(), planet=PLANET, priors=FEW, model=model, simulations=200)
    (members, rows), *refits = trained
    assert members == 3
    assert refits
    assert all(one == 1 and fewer < rows for one, fewer in refits)
    assert "members=3" in repr(cage.model)
