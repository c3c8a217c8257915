"""Real observations, through models that were trained on the simulators."""

from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import spectracage as sc
from spectracage_report import Section

from spectracage_exoplanets._lightcurves._ariel import WAVELENGTH
from spectracage_exoplanets._lightcurves._folder import extract_features
from spectracage_exoplanets._lightcurves._simulator import LightCurveSimulator
from spectracage_exoplanets._measured._spectrum import Spectrum
from spectracage_exoplanets._physics import Array
from spectracage_exoplanets._studies import _figures as figures
from spectracage_exoplanets._studies import _network as network
from spectracage_exoplanets._studies._output import Output, figure, in_words
from spectracage_exoplanets._transmission._simulator import (
    PAPER_GRID,
    RANGES,
    TransmissionSimulator,
)

_FEWEST_BINS = 8
_SHOWN = 6


def retrieve(
    output: Output,
    measured: Spectrum,
    *,
    explain: str,
    opacity: Path | None,
    catalogue: Path | None,
    quick: bool,
    seed: int,
    threads: int,
) -> None:
    """Train on the bins that a spectrum covers, at its own noise, then judge and explain it."""
    if explain not in RANGES:
        raise sc.ConfigError(f"--explain must be one of {', '.join(RANGES)}, got {explain!r}.")
    on_grid = measured.rebin(PAPER_GRID)
    binned = on_grid[on_grid.covered]
    if len(binned) < _FEWEST_BINS:
        raise sc.DataError(
            f"The spectrum covers {len(binned)} of the network's {len(on_grid)} bins from 0.4 to "
            f"16 µm, and {_FEWEST_BINS} are needed. Add another instrument."
        )
    # The spread that the spectrum would have without its noise.
    variance = binned.depth.var() - np.mean(binned.sigma**2)
    noise = binned.sigma / np.sqrt(max(variance, np.median(binned.sigma) ** 2))
    simulator = TransmissionSimulator(binned.wavelength, edges=binned.edges, opacity=opacity)
    size = network.Size.of(quick=quick)
    trained = network.train(
        simulator, size, priors=(), noise=noise, catalogue=catalogue, seed=seed, threads=threads
    )
    cage, case = trained.cage, network.inputs(binned.depth, binned.sigma, binned.wavelength, {})
    case = attrs.evolve(case, ids=["the spectrum"])
    verdict = cage.assess(case)
    table = trained.skill().assign(retrieved=verdict.prediction[0])
    table = table.assign(
        **{k: v[0] for k, v in (verdict.intervals or {}).items() if "joint" not in k}
    )
    why = cage.explain(case, "perturb-c.contrast", output=explain)
    risk = cage.explain(case, of="risk")
    moves = why.values[:, why.output_names.index(explain)]
    text = [
        in_words(verdict) + " The values below should not be used." * (not verdict.accepted[0]),
        f"Its risk is raised most by {_largest(binned, risk.values[:, 0])} µm. Its {explain} value "
        f"is moved most by {_largest(binned, np.abs(moves))} µm.",
        f"The {len(measured)} measured points cover {len(binned)} bins. The network was trained on "
        f"{len(trained.training):,} simulated spectra in those bins, at this signal-to-noise "
        f"ratio. {network.describe_opacity(simulator)}",
        "In the table, an output whose R² is near zero says nothing.",
        " ".join(on_grid.notes),
    ]
    drawn = {
        "The measured spectrum": figures.measured_spectrum(measured, binned),
        " ".join([f"What the {explain} value rests on.", *why.notes]): figure(why, output=explain),
    }
    if verdict.accepted[0]:  # the report explains a rejection by itself
        drawn["What the risk rests on"] = figure(risk)
    cage.save(output.folder / "retrieval.cage")
    section = Section(
        "Retrieval", text, {"Log abundances, and the cloud top in log bar": table}, drawn
    )
    title, runner = "A measured transmission spectrum", size.runner(0, seed)
    output.report(title, [section], cage=cage, data=case, verdict=verdict, runner=runner)


def _largest(bins: Spectrum, values: Array) -> str:
    return ", ".join(f"{wavelength:.3g}" for wavelength in bins.wavelength[np.argsort(-values)[:3]])


def predict_radii(
    output: Output, folder: Path, *, catalogue: Path | None, quick: bool, seed: int, threads: int
) -> None:
    """Predict Rp/Rs for challenge files, and give the true errors where there are targets."""
    features = extract_features(folder, catalogue=catalogue, workers=threads)
    real, instances = features.data, round(float(np.median(features.instances)))
    simulator = LightCurveSimulator(200 if quick else 3000, spots=2, instances=instances, seed=seed)
    training = simulator.features("instrumental", workers=threads)
    model = {"name": "elm", "units": 200 if quick else 2000}
    runner = sc.Runner(model, metric="rmspe", seed=seed)
    cage = runner.fit(training)
    verdict = cage.assess(attrs.evolve(real, y=None))
    truth = np.full_like(verdict.prediction, np.nan) if real.y is None else real.y
    names = [str(name) for name in np.asarray(real.ids)]
    table = pd.DataFrame(
        {
            "predicted Rp/Rs": verdict.prediction.mean(axis=1),
            "true Rp/Rs": truth.mean(axis=1),
            "RMSPE (%)": 100 * np.sqrt(np.square(verdict.prediction / truth - 1).mean(axis=1)),
            "risk": verdict.risk,
            "accepted": verdict.accepted,
        },
        pd.Index(names, name="planet_spot"),
    )
    text = [
        f"An ELM of {model['units']:,} units was trained on {len(training):,} simulated rows. "
        f"Like these files' rows, each pools {instances} of the photon-noise instances. The cage "
        f"accepts {verdict.accepted.sum():,} of {len(real):,} rows, and 80% of simulated ones.",
        *(
            f"{names[row]}: {in_words(verdict, row)}"
            for row in np.flatnonzero(~verdict.accepted)[:_SHOWN]
        ),
        *(f"Left out: {message}" for message in features.damaged),
    ]
    drawn = figures.radii(WAVELENGTH, verdict.prediction, truth, names[:_SHOWN])
    section = Section(
        "Radii",
        text,
        {"Means over the channels": table},
        {"Predictions as lines, and the truth as dots": drawn},
    )
    cage.save(output.folder / "radii.cage")
    output.report(
        "Challenge light curves", [section], cage=cage, data=real, verdict=verdict, runner=runner
    )
