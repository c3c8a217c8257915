"""Running one explainer on one spectrum, under observation."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np
import spectracage as sc
from spectracage.numerics import PCA

from spectracage_perturb_c import _scores
from spectracage_perturb_c._subject import dataset_of

_KEPT_PROBES, _KEPT_BACKGROUND = 300, 2000


@attrs.define
class _Sampler:
    """A model that keeps a uniform sample of the rows it is asked for, and counts those inside."""

    model: sc.Model
    holds: Callable[[sc.Array], sc.Array] | None
    kept: sc.Array
    keys: sc.Array = attrs.field(factory=lambda: np.empty(0))
    asked: int = 0
    inside: int = 0
    rng: np.random.Generator = attrs.field(factory=lambda: np.random.default_rng(0))

    @property
    def capabilities(self) -> frozenset[str]:
        return sc.capabilities(self.model)

    def __getattr__(self, member: str) -> Any:
        if member == "for_features":  # it would hand out the model itself, unwatched
            raise AttributeError(member)
        return getattr(self.model, member)

    def predict(self, X: sc.Array) -> sc.Array:
        self.asked += len(X)
        self.inside += 0 if self.holds is None else int(self.holds(X).sum())
        keys = np.concatenate([self.keys, self.rng.random(len(X))])
        chosen, old = np.sort(np.argsort(keys)[:_KEPT_PROBES]), len(self.keys)
        self.kept = np.vstack([self.kept[chosen[chosen < old]], X[chosen[chosen >= old] - old]])
        self.keys = keys[chosen]
        return self.model.predict(X)


@attrs.frozen(eq=False)
class _Case:
    data: sc.Dataset
    background: sc.Array | None
    spacing: float
    effects: Mapping[str, sc.Array]


@attrs.frozen(eq=False)
class Bench:
    model: sc.Model
    cage: sc.Cage | None
    echo: sc.Explanation
    output: int
    seeds: int

    def case(self, query: sc.Query) -> _Case:
        x, background, spacing = query.x, query.background, np.nan
        data = dataset_of([query], self.echo, with_sigma=True)
        others = {"faithful_to_noise": x + np.outer([-1, 1], query.sigma)}
        if background is not None:
            others["faithful_to_swaps"] = _scores.neighbours(x, background)
            spacing = _scores.nearest_distance(_thin(background, _KEPT_PROBES), _thin(background))
        effects = {k: _scores.patch_effects(self._output, x, v) for k, v in others.items()}
        return _Case(data, background, spacing, effects)

    def _output(self, X: sc.Array) -> sc.Array:
        return np.reshape(self.model.predict(X), (len(X), -1))[:, self.output]

    def run(self, spec: Any, case: _Case) -> tuple[sc.Explanation, dict[str, float], sc.Array]:
        # The watched run comes first, so that it also warms up the timed ones.
        holds = None if self.cage is None else self.cage.in_distribution
        sampler = _Sampler(self.model, holds, case.data.X[:0])
        check = self.cage is None and case.background is not None
        first = sc.explain(sampler, case.data, spec, background=case.background, check_probes=check)
        if holds is not None:
            first = attrs.evolve(first, in_distribution=sampler.inside / sampler.asked)
        runs, seconds = [], []
        for seed in range(self.seeds):
            start = time.perf_counter()
            again = sc.explain(self.model, case.data, spec, background=case.background, seed=seed)
            seconds.append(time.perf_counter() - start)
            runs.append(again.values[:, self.output])
        scores = {"model_rows": float(first.model_rows), "seconds": float(np.median(seconds))}
        if case.background is not None:
            scores["in_distribution"] = (
                np.nan if first.in_distribution is None else first.in_distribution
            )
            distance = _scores.nearest_distance(sampler.kept, _thin(case.background))
            scores["distance"] = distance / case.spacing
        scores["stability"] = _scores.stability(runs)
        scores |= {k: _scores.faithfulness(runs[0], v) for k, v in case.effects.items()}
        return first, scores, sampler.kept


def _thin(rows: sc.Array, most: int = _KEPT_BACKGROUND) -> sc.Array:
    return rows[:: -(-len(rows) // most)]


def project(query: sc.Query, probes: Mapping[str, sc.Array]) -> dict[str, Any]:
    if query.background is None:
        return {}
    background = _thin(query.background)
    components = max(2, min(25, len(query.x) // 2, len(background) // 4))
    pca = PCA.fit(background, components, standardise=True)

    def place(rows: sc.Array) -> sc.Array:
        plane = np.pad(pca.scores(rows), [(0, 0), (0, 1)])[:, :2]
        return np.column_stack([plane, np.sqrt(pca.q(rows))])

    placed = {label: place(rows) for label, rows in probes.items()}
    sets = (background, query.x[None], *probes.values())
    spectra = {"spectra": [(rows - pca.mean) / pca.scale for rows in sets]}
    return spectra | {"background": place(background), "x": place(sets[1])[0], "probes": placed}
