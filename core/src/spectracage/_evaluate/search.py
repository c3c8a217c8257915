"""The search over subsets of indicators and over aggregators, scored by exact Cov-Opt."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import attrs
import numpy as np

from spectracage._assess.selection import labelled
from spectracage._base.errors import ConfigError, SpectracageError
from spectracage._data.dataset import Array
from spectracage._data.splits import choose_groups, count, generator
from spectracage._evaluate.evaluation import IN_DOMAIN, Evaluation
from spectracage._plugins import registry
from spectracage._plugins.config import Configured, configure
from spectracage._plugins.hooks import progress
from spectracage._plugins.presets import FUSIONS
from spectracage._plugins.result import Result, data_frame
from spectracage._risk.ranking import Ranker
from spectracage._runner import Runner

_DEFAULT_INDICATORS, _MOST_INDICATORS = 10, 14
_REPORTING_SHARE = 1 / 3


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Search(Result):
    """Made by ``Evaluation.search``.

    Two thirds of the in-domain groups pick the ``best`` configuration, and the rest score it.

    Attributes
    ----------
    scores : {domain: (subsets, aggregators)}
        Cov-Opt on all rows of each domain that has targets. Their maximum flatters.
    costs : (subsets,)
        The seconds per row that each subset's indicators take.
    best : (subset, aggregator)
    held_out_score, held_out_cage_score
        Cov-Opt of ``best``, and of the evaluated cage, on the groups that did not pick.
    runner
        The evaluated runner with ``best`` in it.
    """

    kind = "search"
    metric: str
    subsets: tuple[tuple[str, ...], ...]
    aggregators: tuple[str, ...]
    scores: Mapping[str, Array]
    costs: Array
    best: tuple[tuple[str, ...], str]
    held_out_score: float
    held_out_cage_score: float
    runner: Runner
    notes: tuple[str, ...]

    def cheapest(self, within: float = 0.005) -> tuple[tuple[str, ...], str]:
        """The subset of least cost, with its aggregator, that comes this close to the top score."""
        scores = self.scores[IN_DOMAIN]
        close = scores.max(axis=1) >= scores.max() - within
        row = int(np.where(close, self.costs, np.inf).argmin())
        return self.subsets[row], self.aggregators[int(scores[row].argmax())]

    def to_toml(self) -> str:
        """The best configuration, ready for ``Runner.from_toml`` or ``spectracage run``."""
        header = (
            f"Cov-Opt {self.held_out_score:.3f} on groups that did not pick it, where the "
            f"evaluated cage has {self.held_out_cage_score:.3f}."
        )
        return "".join(f"# {line}\n" for line in (header, *self.notes)) + self.runner.to_toml()

    def to_frame(self) -> Any:
        """One row per configuration, with its Cov-Opt in each domain."""
        return data_frame(
            [
                {"indicators": " + ".join(subset), "size": len(subset), "aggregator": aggregator}
                | {"seconds_per_row": self.costs[row]}
                | {f"cov_opt_{domain}": table[row, column] for domain, table in self.scores.items()}
                for row, subset in enumerate(self.subsets)
                for column, aggregator in enumerate(self.aggregators)
            ]
        )

    def __repr__(self) -> str:
        subset, aggregator = self.best
        return (
            f"<Search of {self.scores[IN_DOMAIN].size:,} configurations: {aggregator} of "
            f"{', '.join(subset)}, held-out Cov-Opt {self.held_out_score:.3f}>"
        )


@attrs.frozen(eq=False)
class _Rows:
    """Some rows of a domain, to score risks on."""

    rows: Array
    ranker: Ranker

    @classmethod
    def of(cls, error: Array, pooling: str, chosen: Any = True) -> _Rows:
        rows = np.flatnonzero(np.isfinite(error) & chosen)
        return cls(rows, Ranker(error[rows], pooling))

    def cov_opt(self, risk: Array) -> float:
        return self.ranker.cov_opt(risk if len(risk) == len(self.rows) else risk[self.rows])


def search(
    evaluation: Evaluation,
    indicators: Sequence[str] | None,
    aggregators: Sequence[object] | None,
    smallest: int,
    metric: str,
) -> Search:
    home, pooling = evaluation.domains[IN_DOMAIN], evaluation.pooling[metric]
    held = max(1, round(_REPORTING_SHARE * count(home.groups)))
    reporting = choose_groups(home.groups, held, generator(evaluation.runner.seed, "search"))
    picker = _Rows.of(home.error[metric], pooling, ~reporting)
    reporter = _Rows.of(home.error[metric], pooling, reporting)
    names, notes = _candidates(evaluation, indicators, picker, metric)
    if not 1 <= smallest <= len(names):
        raise ConfigError(
            f"smallest must be from 1 to the {len(names)} indicators, got {smallest}."
        )
    subsets = [one for size in range(smallest, len(names) + 1) for one in combinations(names, size)]
    fusions = [configure("aggregators", spec) for spec in aggregators or _default_aggregators()]

    domains = {
        name: _Rows.of(rows.error[metric], pooling)
        for name, rows in evaluation.domains.items()
        if metric in rows.error
    }
    picking = np.empty((len(subsets), len(fusions)))
    scores = {domain: np.empty_like(picking) for domain in domains}
    for row, subset in enumerate(subsets):
        for domain, rows in domains.items():
            chosen = evaluation._subset(subset, domain, metric)
            for column, fusion in enumerate(fusions):
                risk = chosen.fuse(fusion)
                scores[domain][row, column] = rows.cov_opt(risk)
                if domain == IN_DOMAIN:
                    picking[row, column] = picker.cov_opt(risk)
        progress("Searching", row + 1, len(subsets))

    row, column = map(int, np.unravel_index(picking.argmax(), picking.shape))
    subset, fusion = subsets[row], fusions[column]
    if fusion.name != "auto" or all(evaluation.roles[name] != "novelty" for name in subset):
        notes.append("It has no novelty veto, so it may accept spectra from another instrument.")
    return Search(
        metric=metric,
        subsets=tuple(subsets),
        aggregators=tuple(labelled(fusions)),
        scores=scores,
        costs=np.array([sum(evaluation.costs[name].row for name in one) for one in subsets]),
        best=(subset, list(labelled(fusions))[column]),
        held_out_score=reporter.cov_opt(evaluation.fuse(subset, fusion, IN_DOMAIN, metric)),
        held_out_cage_score=reporter.cov_opt(home.risk[metric]),
        runner=_runner_with(evaluation, subset, fusion, metric),
        notes=tuple(notes),
    )


def _candidates(
    evaluation: Evaluation, chosen: Sequence[str] | None, picker: _Rows, metric: str
) -> tuple[list[str], list[str]]:
    names = list(evaluation._fusable if chosen is None else chosen)
    if chosen is not None and len(names) > _MOST_INDICATORS:
        raise ConfigError(
            f"{len(names)} indicators have {2 ** len(names):,} subsets. The search takes at most "
            f"{_MOST_INDICATORS}: choose among them."
        )
    if chosen is not None or len(names) <= _DEFAULT_INDICATORS:
        return names, []
    ranked = sorted(names, key=lambda name: -picker.cov_opt(evaluation.risk(name, metric=metric)))
    weakest = ranked[_DEFAULT_INDICATORS:]
    note = f"The search left out the weakest indicators: {', '.join(weakest)}."
    return [name for name in names if name not in weakest], [note]


def _default_aggregators() -> list[object]:
    specs: list[object] = [*FUSIONS]
    for plugin in registry.plugins("aggregators"):
        if plugin.distribution != "spectracage":
            try:
                specs.append(configure("aggregators", plugin.name))
            except SpectracageError:
                continue  # it is broken or needs options, and nobody asked for it
    return specs


def _runner_with(
    evaluation: Evaluation, subset: Sequence[str], fusion: Configured, metric: str
) -> Runner:
    runner = evaluation.runner
    configured = {} if isinstance(runner.indicators, str) else labelled(runner.indicators)
    vetoes = [name for name, role in evaluation.roles.items() if role == "veto"]
    return attrs.evolve(
        runner,
        indicators=[configured.get(name, name) for name in (*subset, *vetoes)],
        aggregator=fusion,
        metric=evaluation._metrics[metric],
    )
