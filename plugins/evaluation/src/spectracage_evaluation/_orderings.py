"""The out-of-fold rows of a cross-validation, and the ways to order them by risk."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import attrs
import numpy as np
from spectracage import (
    Array,
    ConfigError,
    Configured,
    DataError,
    Dataset,
    FusionContext,
    SpectracageError,
    configure,
    plugins,
    suggest,
)
from spectracage.engine import MetricSpec, Settings, generator

from spectracage_evaluation._ranking import Ranker

IN_DOMAIN = "in-domain"


@attrs.frozen
class Cost:
    """Seconds per fitted cage and per assessed row. Shared work counts for the first to ask."""

    fit: float
    row: float


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Domain:
    """The out-of-fold verdicts on one set, in the order of its ``data``.

    ``error``, ``risk``, ``accepted`` and ``indicator_risks`` are keyed by metric; ``error`` is
    empty for a set without targets, and NaN for a row without one. The fields from
    ``prediction`` to ``details`` are the verdicts' under the first metric.
    """

    data: Dataset
    folds: Array
    groups: Array
    prediction: Array
    expected_error: Array
    codes: tuple[str, ...]
    reasons: tuple[str, ...]
    indicator_values: Mapping[str, Array]
    details: Mapping[str, Mapping[str, Array]]
    error: Mapping[str, Array]
    risk: Mapping[str, Array]
    accepted: Mapping[str, Array]
    indicator_risks: Mapping[str, Mapping[str, Array]]


def fusions() -> list[Configured]:
    """The installed aggregators that need no options, from the lowest power mean to the highest."""
    found = []
    for plugin in plugins("aggregators"):
        try:
            found.append(configure("aggregators", plugin.name))
        except SpectracageError:
            continue  # it is broken or needs options, and nobody asked for it
    searched = [one for one in found if one.described.searched]
    return sorted(searched, key=lambda one: getattr(one.plugin, "p", np.inf))


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Orderings:
    """``Evaluation`` describes the fields. ``contexts`` holds each fold's calibration rows."""

    runner: Settings
    domains: Mapping[str, Domain]
    pooling: Mapping[str, str]
    roles: Mapping[str, str]
    costs: Mapping[str, Cost]
    metrics: Mapping[str, MetricSpec]
    _contexts: Mapping[str, Sequence[FusionContext]]

    @cached_property
    def orderings(self) -> dict[str, str]:
        """The names that ``to_frame`` lists, each with its kind."""
        indicators = dict.fromkeys(self.fusable, "indicator")
        fused = {one.name: "fusion" for one in fusions() if len(indicators) > 1}
        baselines = ("best-single", "random", "best") if indicators else ("random", "best")
        return {"cage": "cage", **fused, **indicators, **dict.fromkeys(baselines, "baseline")}

    def risk(self, name: str = "cage", domain: str = IN_DOMAIN, metric: str | None = None) -> Array:
        """Give an ordering's out-of-fold risks.

        Parameters
        ----------
        name : str
            One of ``orderings``.
        domain : str
            ``"in-domain"``, or the name of a shifted set.
        metric : str, optional
            By default the first that was evaluated.

        Returns
        -------
        (n,)
            The risk of each row of that domain.
        """
        rows, metric = self._find(domain, metric)
        if name == "cage":
            return rows.risk[metric]
        if name in self.roles:
            return np.nan_to_num(rows.indicator_risks[metric][name], nan=np.inf, posinf=np.inf)
        if name in ("best", "worst"):
            return self._errors(domain, metric) * (1 if name == "best" else -1)
        if name == "random":
            return generator(self.runner.seed, "random").random(len(rows.data))
        if name == "best-single":
            picks = [
                self.fusable[Ranker(np.asarray(fold.error), fold.pooling).best_column(fold.risks)]
                for fold in self._contexts[metric]
            ]
            risks = np.array([self.risk(pick, domain, metric) for pick in picks])
            return np.asarray(risks[rows.folds, np.arange(len(rows.data))])
        if name not in [one.name for one in fusions()]:
            raise ConfigError(
                f"There is no ordering called {name!r}. {suggest(name, self.orderings)}"
            )
        return self.fuse(self.fusable, name, domain, metric)

    def fuse(
        self,
        indicators: Sequence[str],
        aggregator: object,
        domain: str = IN_DOMAIN,
        metric: str | None = None,
    ) -> Array:
        """Give the out-of-fold risks of a cage with other indicators or another aggregator.

        Parameters
        ----------
        indicators : sequence of str
            Some of the indicators that were evaluated. None of them is fitted again.
        aggregator : str, mapping or instance
            The aggregator that fuses them.
        domain : str
            ``"in-domain"``, or the name of a shifted set.
        metric : str, optional
            By default the first that was evaluated.

        Returns
        -------
        (n,)
            The risk of each row of that domain.
        """
        return self.subset(indicators, domain, metric).fuse(configure("aggregators", aggregator))

    @property
    def fusable(self) -> list[str]:
        return [label for label, role in self.roles.items() if role in ("error", "novelty")]

    def _find(self, domain: str, metric: str | None) -> tuple[Domain, str]:
        metric = metric or next(iter(self.pooling))
        for what, name, valid in (
            ("domain", domain, self.domains),
            ("metric", metric, self.pooling),
        ):
            if name not in valid:
                raise ConfigError(f"No {what} {name!r} was evaluated. {suggest(name, valid)}")
        return self.domains[domain], metric

    def _errors(self, domain: str, metric: str | None) -> Array:
        rows, metric = self._find(domain, metric)
        if metric not in rows.error:
            raise DataError(f"The set {domain!r} has no targets, so its errors are unknown.")
        return rows.error[metric]

    def subset(self, indicators: Sequence[str], domain: str, metric: str | None) -> Subset:
        rows, metric = self._find(domain, metric)
        for name in indicators:
            if name not in self.fusable:
                raise ConfigError(f"{name!r} was not evaluated. {suggest(name, self.fusable)}")
        columns = [self.fusable.index(name) for name in indicators]
        risks = np.array([rows.indicator_risks[metric][name] for name in indicators])
        sound, parts = np.isfinite(rows.risk[metric]), []
        for fold, context in enumerate(self._contexts[metric]):
            roles = tuple(context.roles[column] for column in columns)
            own = attrs.evolve(context, risks=context.risks[:, columns], roles=roles)
            parts.append((own, np.flatnonzero(sound & (rows.folds == fold))))
        return Subset(np.where(sound, risks, 0.5).T, sound, parts)


@attrs.frozen(eq=False)
class Subset:
    """Some indicators' risks on a domain, with each fold's context and the rows that it judged."""

    risks: Array
    sound: Array
    folds: Sequence[tuple[FusionContext, Array]]

    def fuse(self, aggregator: Configured) -> Array:
        plugin = aggregator.described
        states = [plugin.prepare(plugin.fit(context)) for context, _ in self.folds]
        if not any(states):  # nothing was learned, so one call serves all folds
            return np.where(self.sound, plugin.fuse({}, self.risks), np.inf)
        risk = np.full(len(self.risks), np.inf)
        for state, (_, rows) in zip(states, self.folds, strict=True):
            if rows.size:
                risk[rows] = plugin.fuse(state, self.risks[rows])
        return risk
