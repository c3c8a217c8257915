"""Fitting the indicators on all training rows, or on all but a fold of them."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np

from spectracage import _elsewhere
from spectracage._assess import MODEL, Scorer, timed_and_blamed
from spectracage._base import PluginError
from spectracage._contracts import Access, FitContext, GuardedModel, HeldOut, capabilities, reads
from spectracage._contracts.adapting import has_steps, predict, stages_of
from spectracage._contracts.context import AllFolds
from spectracage._contracts.rows import Members, Rows
from spectracage._data import Dataset, Metric, feature_labels, generator, output_labels, sigma_of
from spectracage._fit.checking import filled
from spectracage._fit.training import Trainer, checked
from spectracage._plugins import Configured, Fitted, progress

_HEAD_NEEDS = frozenset({"head", "labels"})


class Fold:
    """Training quantities that the indicators of one round share, computed on first use.

    ``errors_from`` holds labelled rows that the model never saw, with integer groups.
    """

    def __init__(
        self, trainer: Trainer, without: int | None = None, errors_from: Dataset | None = None
    ) -> None:
        self._trainer, self._plan = trainer, trainer.plan
        self._left_out = () if without is None else (without,)
        rows = slice(None) if without is None else self._plan.folds != without
        self._data, self._folds = self._plan.data[rows], self._plan.folds[rows]
        self._errors_from = None if errors_from is None or errors_from.y is None else errors_from
        self._model = trainer.without(*self._left_out)
        every = filled(self._plan.data, self._plan.inputs.filler)
        places = np.arange(len(every))[rows]
        raw = self._data if every is self._plan.data else every[rows]
        self._all_folds = AllFolds(every.X, np.asarray(every.groups), places, trainer.shared)
        inputs = _elsewhere.through(self._model, raw) if has_steps(self._model) else raw
        self._views = {True: raw, False: inputs}
        self._caches: dict[int, dict[Any, Any]] = {id(view): {} for view in self._views.values()}

    def scorer(self, rounds: int = 1) -> Scorer:
        """Fit every indicator. The fit has this many ``rounds`` of that, for showing progress."""
        indicators, guarded, fitted = self._plan.indicators, self.guarded, {}
        for label, indicator in indicators.items():
            fitted[label] = self._fit(label, indicator)
            progress("Fitting", next(self._trainer.steps), rounds * len(indicators))
        if any("refit" in reads(one) & self._plan.inputs.offered for one in indicators.values()):
            guarded = attrs.evolve(guarded, members=self.members)
        raw = frozenset(label for label, one in indicators.items() if one.described.raw)
        return Scorer(guarded, fitted, raw)

    def _fit(self, label: str, indicator: Configured) -> Fitted:
        context = self.context(Access(label, reads(indicator), indicator.described.raw))
        fit = partial(indicator.plugin.fit, context)
        state = timed_and_blamed(fit, label, self._trainer.seconds, "could not be fitted")
        if not isinstance(state, Mapping):
            raise PluginError(f"{label}'s fit must return a mapping, got {type(state).__name__}.")
        return Fitted(indicator, state)

    @cached_property
    def guarded(self) -> GuardedModel:
        plan, data, (raw, inputs) = self._plan, self._data, self._views.values()
        y = predict(self._model, data.X) if data.y is None else data.y
        sigma = plan.sigma
        after = sigma if inputs is raw else _elsewhere.sigma_after_steps(self._model, raw.X, sigma)
        metric = Metric.fitted(plan.settings.metric, y)
        return GuardedModel(self._model, metric, sigma, after, plan.inputs.filler)

    def context(self, access: Access) -> FitContext:
        data, guarded, offered = self._views[access.raw], self.guarded, self._plan.inputs.offered
        model, ids = guarded.model if access.raw else guarded.regressor, np.asarray(data.ids)
        rows, groups = self.rows(slice(None), members=False), np.asarray(data.groups)
        alone = AllFolds(data.X, groups, np.arange(len(data)), {})
        return FitContext(
            X=data.X,
            y=data.y,
            groups=groups,
            folds=self._folds,
            ids=ids if ids.dtype.kind in "iu" else ids.astype(str),
            sigma=rows.sigma if access.raw else rows.input_sigma,
            axis=data.axis,
            axis_unit=data.axis_unit,
            blocks=data.blocks,
            weights=data.weights,
            all_rows=len(self._plan.data),
            all_folds=self._all_folds if data is self._views[True] else alone,
            feature_names=feature_labels(data),
            target_names=output_labels(self._plan.target_names, len(guarded.metric.spread)),
            model=model,
            capabilities=capabilities(model) - {"refit"} | offered & {"refit", "labels", "errors"},
            metric=guarded.metric,
            rng=generator(self._plan.settings.seed, "indicator", access.label),
            access=access,
            quantities=self,
            cache=self._caches[id(data)],
        )

    def rows(self, chosen: Any, members: bool) -> Rows:
        guarded = attrs.evolve(self.guarded, members=self.members) if members else self.guarded
        return Rows(guarded, self._data.X[chosen], sigma_of(self._data, chosen))

    def held_out(self, raw: bool) -> HeldOut:
        if self._errors_from is None:
            return attrs.evolve(self._out_of_fold, X=self._views[raw].X)
        return self._on_calibration[raw]

    @cached_property
    def members(self) -> Members:
        supervised = any(stage.described.supervised for stage in stages_of(self._model))
        if self.guarded.has_closed_form and self._data.weights is None and not supervised:
            return _elsewhere.closed_form_members(self.context(Access(MODEL, _HEAD_NEEDS, False)))
        folds = np.unique(self._folds).tolist()
        return tuple(self._trainer.without(*self._left_out, fold) for fold in folds)

    @cached_property
    def _out_of_fold(self) -> HeldOut:
        if self._plan.inputs.frozen:
            raise PluginError("There are no held-out errors: the model cannot be refitted.")
        X, y = self._data.X, np.asarray(self._data.y)
        prediction = np.empty(y.shape)
        for fold, member in zip(np.unique(self._folds), self.members, strict=True):
            rows = np.flatnonzero(self._folds == fold)
            prediction[rows] = self.rows(rows, members=False).predicted_by(member)
        error = self.guarded.metric(y, prediction)
        return HeldOut(X, y, prediction, error, np.asarray(self._data.groups))

    @cached_property
    def _on_calibration(self) -> dict[bool, HeldOut]:
        assert self._errors_from is not None
        data = self._errors_from
        y, rows = np.asarray(data.y), Rows(self.guarded, data.X)
        prediction = checked(self._model, data.X, y.shape[1])
        rest = y, prediction, self.guarded.metric(y, prediction), np.asarray(data.groups)
        return {True: HeldOut(rows.raw, *rest), False: HeldOut(rows.inputs, *rest)}
