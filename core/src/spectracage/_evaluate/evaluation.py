"""What cross-validation found: how well each indicator and each fusion ranks the errors."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from spectracage._base.errors import ConfigError, DataError, suggest
from spectracage._contracts.protocols import FusionContext
from spectracage._data.dataset import Array, Dataset
from spectracage._data.metrics import MetricSpec
from spectracage._data.splits import generator
from spectracage._plugins.config import Configured, configure
from spectracage._plugins.presets import FUSIONS
from spectracage._plugins.result import Result, data_frame
from spectracage._risk.gates import Coverage
from spectracage._risk.ranking import Ranker, cut, spearman

if TYPE_CHECKING:
    from spectracage._evaluate.search import Search
    from spectracage._runner import Runner

IN_DOMAIN = "in-domain"
_MOST_RESAMPLES, _FEWEST_RESAMPLES = 400, 50
_RESAMPLED_ROWS = 2_000_000  # in all: large sets have narrow intervals, and need fewer draws


@attrs.frozen
class Cost:
    """Seconds per fitted cage and per assessed row. Shared work counts for the first to ask."""

    fit: float
    row: float


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Domain:
    """The out-of-fold verdicts on one set, in the order of its ``data``.

    ``error``, ``risk``, ``accepted`` and ``indicator_risks`` are keyed by metric; ``error`` is
    empty for a set without targets, and NaN for a row without one. ``reasons`` and
    ``indicator_values`` are those under the first metric.
    """

    data: Dataset
    folds: Array
    groups: Array
    prediction: Array
    reasons: tuple[str, ...]
    indicator_values: Mapping[str, Array]
    error: Mapping[str, Array]
    risk: Mapping[str, Array]
    accepted: Mapping[str, Array]
    indicator_risks: Mapping[str, Mapping[str, Array]]


@attrs.frozen(eq=False, kw_only=True)
class Score:
    """One ordering's figures. ``low`` and ``high`` bound Cov-Opt, by 95% of resampled groups.

    ``cut`` is the share by which the error falls at the evaluation's ``coverage``. All scores of
    one domain use the same resamples, so their ``resampled`` Cov-Opts can be compared in pairs.
    """

    name: str
    kind: str
    domain: str
    metric: str
    cov_opt: float
    low: float
    high: float
    spearman: float
    cut: float
    cut_low: float
    cut_high: float
    resampled: Array = attrs.field(repr=False)


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Evaluation(Result):
    """Made by ``Runner.evaluate``. ``domain`` defaults to "in-domain" and ``metric`` to the first.

    An ordering is named by an indicator, by a fixed fusion of all indicators, or by ``"cage"`` (the
    runner's own fusion), ``"best-single"`` (the indicator that each fold's calibration rows would
    pick), ``"random"``, ``"best"`` or ``"worst"`` (the last two by true error).

    Attributes
    ----------
    domains : {name: Domain}
    pooling : {metric: "mean" or "rms"}
    roles : {indicator: role}
    costs : {"model" or indicator: Cost}
    """

    kind = "evaluation"
    runner: Runner
    domains: Mapping[str, Domain]
    pooling: Mapping[str, str]
    roles: Mapping[str, str]
    costs: Mapping[str, Cost]
    notes: tuple[str, ...]
    _contexts: Mapping[str, Sequence[FusionContext]]
    _metrics: Mapping[str, MetricSpec]
    _scores: dict[Hashable, Score] = attrs.field(factory=dict, init=False)

    @property
    def coverage(self) -> float:
        """Where the error's cut is read: at the gate's coverage, or else at 80%."""
        return self.runner.gate.coverage if isinstance(self.runner.gate, Coverage) else 0.8

    @property
    def orderings(self) -> dict[str, str]:
        """The names that ``to_frame`` lists, each with its kind."""
        indicators = dict.fromkeys(self._fusable, "indicator")
        fusions = dict.fromkeys(FUSIONS if len(indicators) > 1 else (), "fusion")
        baselines = ("best-single", "random", "best") if indicators else ("random", "best")
        return {"cage": "cage", **fusions, **indicators, **dict.fromkeys(baselines, "baseline")}

    def risk(self, name: str = "cage", domain: str = IN_DOMAIN, metric: str | None = None) -> Array:
        """An ordering's out-of-fold risk for each row of the domain."""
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
                self._fusable[Ranker(np.asarray(fold.error), fold.pooling).best_column(fold.risks)]
                for fold in self._contexts[metric]
            ]
            risks = np.array([self.risk(pick, domain, metric) for pick in picks])
            return np.asarray(risks[rows.folds, np.arange(len(rows.data))])
        if name not in FUSIONS:
            raise ConfigError(
                f"There is no ordering called {name!r}. {suggest(name, self.orderings)}"
            )
        return self.fuse(self._fusable, name, domain, metric)

    def fuse(
        self,
        indicators: Sequence[str],
        aggregator: object,
        domain: str = IN_DOMAIN,
        metric: str | None = None,
    ) -> Array:
        """The out-of-fold risk of a cage with only these indicators, and that aggregator."""
        return self._subset(indicators, domain, metric).fuse(configure("aggregators", aggregator))

    def curve(
        self, name: str = "cage", domain: str = IN_DOMAIN, metric: str | None = None
    ) -> Array:
        """The pooled error of the 1, 2, ..., n rows of lowest risk. "random" averages 50 orders."""
        return self._curve(
            name, self._errors(domain, metric), self.risk(name, domain, metric), metric
        )

    def score(
        self, name: str = "cage", domain: str = IN_DOMAIN, metric: str | None = None
    ) -> Score:
        rows, metric = self._find(domain, metric)
        if (name, domain, metric) not in self._scores:
            self._score_all([name], rows, domain, metric)
        return self._scores[name, domain, metric]

    def search(
        self,
        indicators: Sequence[str] | None = None,
        aggregators: Sequence[object] | None = None,
        *,
        smallest: int = 1,
        metric: str | None = None,
    ) -> Search:
        """Score every subset of the indicators under every aggregator, and pick one.

        By default: all indicators, or the best ten of more; the paper's eight fusions and any that
        other distributions installed. ``smallest`` is the fewest indicators in a subset.
        """
        from spectracage._evaluate.search import search

        return search(self, indicators, aggregators, smallest, self._find(IN_DOMAIN, metric)[1])

    def summary(self) -> list[dict[str, Any]]:
        """Per domain and metric: the share accepted, and the errors on each side of the gate."""
        lines = []
        for domain, rows in self.domains.items():
            for metric, pooling in self.pooling.items():
                accepted, error = rows.accepted[metric], rows.error.get(metric)
                chosen = {
                    "error": accepted | True,
                    "error_accepted": accepted,
                    "error_rejected": ~accepted,
                }
                lines.append(
                    {"domain": domain, "metric": metric, "rows": len(accepted)}
                    | {"accepted": float(accepted.mean())}
                    | {key: _pooled(error, mask, pooling) for key, mask in chosen.items()}
                )
        return lines

    def scores(self) -> list[Score]:
        """Every ordering, in every domain that has targets, under every metric."""
        keys = []
        for domain, rows in self.domains.items():
            for metric in rows.error:
                keys += [(name, domain, metric) for name in self.orderings]
                new = [
                    name for name in self.orderings if (name, domain, metric) not in self._scores
                ]
                if new:
                    self._score_all(new, rows, domain, metric)
        return [self._scores[key] for key in keys]

    def to_frame(self) -> Any:
        """``scores()`` as a table."""
        without = attrs.filters.exclude("resampled")
        return data_frame([attrs.asdict(score, filter=without) for score in self.scores()])

    @property
    def _fusable(self) -> list[str]:
        return [label for label, role in self.roles.items() if role != "veto"]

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

    def _curve(self, name: str, error: Array, risk: Array, metric: str | None) -> Array:
        known = np.isfinite(error)
        ranker = Ranker(error[known], self.pooling[self._find(IN_DOMAIN, metric)[1]])
        if name == "random":
            return ranker.random_curve(generator(self.runner.seed, "random"))
        return ranker.curve(risk[known])

    def _score_all(self, names: Sequence[str], rows: Domain, domain: str, metric: str) -> None:
        error, pooling = self._errors(domain, metric), self.pooling[metric]
        known = np.flatnonzero(np.isfinite(error))
        risks = {name: self.risk(name, domain, metric) for name in names}
        groups = np.unique(rows.groups[known], return_inverse=True)[1]
        rng, total = generator(self.runner.seed, "bootstrap"), groups.max() + 1
        shuffler = generator(self.runner.seed, "shuffle")
        resamples = np.clip(_RESAMPLED_ROWS // len(known), _FEWEST_RESAMPLES, _MOST_RESAMPLES)
        draws = np.empty((len(names), 2, resamples))
        for draw in range(resamples):
            times = np.bincount(rng.integers(total, size=total), minlength=total)
            sample = np.repeat(known, times[groups])
            ranker = Ranker(error[sample], pooling)
            for place, name in enumerate(names):
                risk = shuffler.permutation(risks[name]) if name == "random" else risks[name]
                curve = ranker.curve(risk[sample])
                draws[place, :, draw] = ranker.score(curve), cut(curve, self.coverage)
        whole = Ranker(error[known], pooling)
        for name, resampled in zip(names, draws, strict=True):
            curve = self._curve(name, error, risks[name], metric)
            (low, cut_low), (high, cut_high) = np.quantile(
                resampled, [0.025, 0.975], axis=1
            ).tolist()
            self._scores[name, domain, metric] = Score(
                name=name,
                kind=self.orderings.get(name, "baseline"),
                domain=domain,
                metric=metric,
                cov_opt=whole.score(curve),
                low=low,
                high=high,
                spearman=0.0 if name == "random" else spearman(risks[name][known], error[known]),
                cut=cut(curve, self.coverage),
                cut_low=cut_low,
                cut_high=cut_high,
                resampled=resampled[0],
            )

    def _subset(self, indicators: Sequence[str], domain: str, metric: str | None) -> Subset:
        rows, metric = self._find(domain, metric)
        for name in indicators:
            if name not in self._fusable:
                raise ConfigError(f"{name!r} was not evaluated. {suggest(name, self._fusable)}")
        columns = [self._fusable.index(name) for name in indicators]
        risks = np.array([rows.indicator_risks[metric][name] for name in indicators])
        sound, parts = np.isfinite(rows.risk[metric]), []
        for fold, context in enumerate(self._contexts[metric]):
            roles = tuple(context.roles[column] for column in columns)
            own = attrs.evolve(context, risks=context.risks[:, columns], roles=roles)
            parts.append((own, np.flatnonzero(sound & (rows.folds == fold))))
        return Subset(np.where(sound, risks, 0.5).T, sound, parts)

    def __repr__(self) -> str:
        home, score = self.summary()[0], self.score()
        return (
            f"<Evaluation: {home['accepted']:.0%} of {home['rows']:,} rows accepted, "
            f"{home['metric']} {home['error']:.3g} → {home['error_accepted']:.3g}, "
            f"Cov-Opt {score.cov_opt:.3f} ({score.low:.3f} to {score.high:.3f})>"
        )


@attrs.frozen(eq=False)
class Subset:
    """Some indicators' risks on a domain, with each fold's context and the rows that it judged."""

    risks: Array
    sound: Array
    folds: Sequence[tuple[FusionContext, Array]]

    def fuse(self, aggregator: Configured) -> Array:
        plugin = aggregator.plugin
        states = [plugin.fit(context) for context, _ in self.folds]
        if not any(states):  # nothing was learned, so one call serves all folds
            return np.where(self.sound, plugin.fuse({}, self.risks), np.inf)
        risk = np.full(len(self.risks), np.inf)
        for state, (_, rows) in zip(states, self.folds, strict=True):
            if rows.size:
                risk[rows] = plugin.fuse(state, self.risks[rows])
        return risk


def _pooled(error: Array | None, rows: Array, pooling: str) -> float:
    chosen = np.empty(0) if error is None else error[rows & np.isfinite(error)]
    return float(Ranker(chosen, pooling).best[-1]) if chosen.size else float("nan")
