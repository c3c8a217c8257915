"""The straight paths from references to x, and each window's share of the change along them."""

from __future__ import annotations

import attrs
import numpy as np
import spectracage as sc

from spectracage_perturb_c._prober import Prober
from spectracage_perturb_c._windows import Windows, chunks

_SURVEY = np.linspace(0, 1, 17)
_SIDES = np.array([-0.5, 0.5])

#: For each reference: ``values``, (features, outputs); ``baseline`` and ``gap``, (outputs,).
Parts = dict[str, sc.Array]


@attrs.frozen(eq=False)
class Paths:
    """``used``, ``(starts, outputs)``, says for which outputs each start is a reference."""

    model: sc.Model
    x: sc.Array
    starts: sc.Array
    used: sc.Array
    refine: bool

    def edges(self, steps: int) -> sc.Array:
        """Where the stretches of each path meet, ``(starts, steps + 1)``, from 0 to 1."""
        sc.require_memory(
            8.0 * self.used.size * len(self.x) * 3, "The paths", "choose one `output`"
        )
        edges = np.tile(np.linspace(0, 1, steps + 1), (len(self.starts), 1))
        if not self.refine or steps == 1:
            return edges
        for part in chunks(len(edges), len(_SURVEY) * len(self.x)):
            points = self.points(_SURVEY[None], part)
            outputs = self.model.predict(np.vstack(list(points))).reshape(*points.shape[:2], -1)
            for own, along, serves in zip(edges[part], outputs, self.used[part], strict=True):
                own[:] = _even_change(own, along[:, serves])
        return edges

    def points(self, along: sc.Array, part: slice) -> sc.Array:
        """The spectra at ``along``, ``(starts, k)``, on these paths: ``(starts, k, features)``."""
        starts = self.starts[part, None]
        return np.asarray(starts + along[..., None] * (self.x - starts))


def by_gradients(paths: Paths, windows: Windows, steps: int) -> Parts:
    """One gradient in the middle of each stretch stands in for two probes of every window."""
    ways = paths.x - paths.starts
    at_x, *baseline = paths.model.predict(np.vstack([paths.x, paths.starts]))
    per_bin = _mean_slopes(paths, steps) * (ways / windows.total)[..., None]
    bins = np.arange(len(paths.x))
    parts = [windows.at(bins[part]) @ per_bin for part in chunks(len(bins), len(bins))]
    found = np.concatenate(parts, axis=1)
    gap = at_x - baseline - found.sum(axis=1)
    found += list(map(_shared_out, gap, np.abs(found), ways))
    return {"baseline": np.array(baseline), "values": found, "gap": gap}


def _mean_slopes(paths: Paths, steps: int) -> sc.Array:
    """Along each path, ``(starts, features, outputs)``; a linear model's are all the same."""
    if "linear" in sc.capabilities(paths.model):
        return sc.capability(paths.model, sc.IsLinear).linear_map()[0][None]
    model, edges = sc.capability(paths.model, sc.HasGradients), paths.edges(steps)
    middles, means = (edges[:, 1:] + edges[:, :-1]) / 2, []
    for part in chunks(len(edges), steps * len(paths.x) * paths.used.shape[1]):
        points = paths.points(middles[part], part)
        slopes = model.gradients(np.vstack(list(points))).reshape(*points.shape, -1)
        if not np.isfinite(slopes).all():
            raise sc.ModelError("The model's gradients are not finite on the way to x.")
        means.append(np.einsum("rs,rsfo->rfo", np.diff(edges[part]), slopes))
    return np.concatenate(means)


def by_differences(paths: Paths, windows: Windows, steps: int) -> Parts:
    found = []
    for start, edges, serves in zip(paths.starts, paths.edges(steps), paths.used, strict=True):
        found.append(_integrate(paths, start, windows, edges, serves))
        sc.progress("Following paths", len(found), len(paths.starts))
    baseline, values, gap = map(np.array, zip(*found, strict=True))
    return {"baseline": baseline, "values": values, "gap": gap}


def _integrate(
    paths: Paths, start: sc.Array, windows: Windows, edges: sc.Array, serves: sc.Array
) -> tuple[sc.Array, sc.Array, sc.Array]:
    """``f(start)``, each window's share of ``f(x) - f(start)``, and the gap that was closed."""
    model, way = paths.model, paths.x - start
    at_edges = model.predict(np.vstack([start + edges[:-1, None] * way, paths.x]))
    shares, gap = np.zeros((len(way), len(serves))), np.zeros(len(serves))
    for low, high, change in zip(edges, edges[1:], np.diff(at_edges, axis=0), strict=False):
        middle, move = start + (low + high) / 2 * way, (high - low) * way
        found = _differences(model, middle, windows, move / windows.total)
        missed, size = change - found.sum(axis=0), np.abs(found)
        # A step of the model may fall between the probes. Wider ones span the whole stretch.
        if paths.refine and (serves & (missed != 0) & ~size.any(axis=0)).any():
            wide = np.abs(_differences(model, middle, windows, 1.01 * move))
            size = np.where(size.any(axis=0), size, wide)
        shares += found + _shared_out(missed, size, move)
        gap += missed
    return at_edges[0], shares, gap


def _differences(model: sc.Model, point: sc.Array, windows: Windows, move: sc.Array) -> sc.Array:
    """``f(point + w_m·move / 2) - f(point - w_m·move / 2)``, as ``(features, outputs)``."""
    _, sides = Prober(model, point, windows, np.ones(len(point)), move).respond(_SIDES)
    return np.asarray(sides[:, 1] - sides[:, 0])


def _shared_out(missed: sc.Array, size: sc.Array, move: sc.Array) -> sc.Array:
    """In proportion to ``size`` or, where no window found anything, to the move itself."""
    size = np.where(size.any(axis=0), size, np.abs(move)[:, None])
    return np.asarray(missed * size / np.maximum(size.sum(axis=0), np.finfo(float).tiny))


def _even_change(edges: sc.Array, outputs: sc.Array) -> sc.Array:
    """Move the edges so that each stretch holds about as much of the outputs' travel."""
    travel = np.abs(np.diff(outputs, axis=0))
    travel = (travel / np.maximum(travel.sum(axis=0), np.finfo(float).tiny)).mean(axis=1)
    covered = np.concatenate([[0], np.cumsum(travel + 0.1 / len(travel))])
    return np.asarray(np.interp(edges, covered / covered[-1], _SURVEY))
