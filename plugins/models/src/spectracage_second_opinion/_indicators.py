"""Expected error² = (what a second opinion shows of the error)² + (a forecast of the rest)²."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import ClassVar, NamedTuple, Protocol, TypeVar

import attrs
import numpy as np
import spectracage as sc
from attrs.validators import ge, instance_of, le
from spectracage.numerics import PCA, AnyArray, like, namespace, row_means, steady_rows
from spectracage_models.blend import (
    Blend,
    Budget,
    Layout,
    Library,
    Prior,
    Scores,
    fit_blend,
    weighted_sum,
)

from spectracage_second_opinion._calibration import advice, calibrated, scaled, uncalibrated
from spectracage_second_opinion._migration import from_first_version
from spectracage_second_opinion._sizes import Forecast, at_least
from spectracage_second_opinion._traits import Seen, fit_shapes, rms, shape_scores, traits
from spectracage_second_opinion._trust import credence, fit_trust

_MOST_ROWS = 10_000
_SHARED_FROM = 200  # samples
_OUTPUT_COMPONENTS = 3
_FEW_LANDMARKS, _SIZE_LANDMARKS = 96, 128
_EQUAL_AT = 1500  # with this many rows, the error's direct forecast counts as much as its parts'
_BUDGET = Budget(
    filters=(("middling", 1),),
    scalings=("spread",),
    scores=48,
    components=18,
    divided=0,
    reshaped=0,
    members=3,
    rows_a_landmark=3,
    priors=(Prior(0.1, softened=True),),
    stretched_from=0,
)

T = TypeVar("T")


class Blended(Protocol):
    """A model that is a blend itself, as ``auto`` is."""

    blend: Blend


class _Answer(NamedTuple):
    """``rest`` is the second opinion's own error variance, short of the ``excess`` disagreement."""

    risk: AnyArray
    opinion: AnyArray
    rest: AnyArray
    excess: AnyArray


@attrs.frozen(kw_only=True)
class SecondOpinion(sc.Indicator):
    """The error to expect, from a small blend of kernel regressions like that of ``auto``.

    The second opinion is the prediction moved towards theirs, as far as held-out rows bear out.
    A further regression forecasts the size of the error that then remains. Around ``auto`` no
    second blend is fitted, and the expected error grows where its members disagree more than usual.

    The risk is the expected error over its mean on the training rows. The details are
    ``(n, outputs)``: ``error_variance``, ``second_opinion`` and ``excess_disagreement``, and around
    other models than ``auto`` also ``fallback`` and its expected error, ``fallback_error``.

    Parameters
    ----------
    landmarks
        The most points that each regression compares a row with. Time grows with it.

    Notes
    -----
    The expected error is the root of the squares of the move and of the forecast, scaled on the
    held-out rows. Where the second opinion's held-out RMSE is at least a fifth lower than the
    model's, the finding ``better-model`` says so. It learns from at most 10,000 rows. From
    200 samples, a cage's folds share the principal components, which no target shaped.

    Around ``auto``, let D be the mean square distance of the members from the prediction, with
    weights that fall with the sixth power of their errors. ``excess_disagreement`` is what D
    exceeds its usual size by, and is added to the squared expected error.
    """

    state_version = 2
    portable = True
    role = sc.Role.ERROR
    needs = (sc.Need.ERRORS,)
    meaning = "the value is likely to be further off than usual"
    citation = (
        "Williams & Seeger (2001), Using the Nyström Method to Speed Up Kernel Machines, NIPS; "
        "Breiman (1996), Stacked Regressions, Machine Learning 24, 49"
    )
    _budget: ClassVar[Budget] = _BUDGET

    landmarks: int = attrs.field(default=448, validator=[instance_of(int), ge(8), le(4096)])

    def fit(self, context: sc.FitContext) -> sc.State:
        held, inputs = context.held_out, PCA.shared(context)
        rows = steady_rows(held.X, held.y, most=_MOST_ROWS)
        X, y, prediction = held.X[rows], held.y[rows], held.prediction[rows]
        _, first, codes = np.unique(held.groups[rows], return_index=True, return_inverse=True)
        groups = first[codes]  # labels that do not depend on the order in which rows came
        scale = context.metric.output_scale(prediction)
        errors = (y - prediction) / scale

        blend, trust, shift, disagreement = None, None, np.zeros(y.shape), np.zeros(y.shape)
        if not isinstance(getattr(context.model, "blend", None), Blend):
            blend, left_out = fit_blend(*self._library(context, rows), y)
            gaps = (left_out - prediction) / scale
            trust = fit_trust(gaps, errors, len(first))
            if X.shape[1] > len(X):
                own = (context.model.predict(X).reshape(y.shape) - prediction) / scale
                trust *= credence(gaps, gaps - own, trust)
            shift, disagreement = weighted_sum(trust, gaps), blend.disagreement(left_out) / scale**2

        shapes = shape_scores(
            _shared(context, rows, "shapes", lambda X, _: fit_shapes(X))[0], inputs
        )
        seen = Seen(*inputs.split(X), shapes(X), prediction, scale, shift, disagreement)
        outputs = PCA.fit(prediction, _OUTPUT_COMPONENTS, standardise=True)
        rest = np.abs(errors - shift)
        forecast, sizes = Forecast.fit(
            traits(seen, inputs, outputs),
            np.column_stack([rms(rest), held.error[rows], rest]),
            groups,
            min(self.landmarks, max(len(first), _FEW_LANDMARKS), 2 * len(X), 2 * _SIZE_LANDMARKS)
            // 2,
        )
        direct = np.clip(len(rows) / _EQUAL_AT, 0.2, 2)
        usual = np.mean(_forecasts(shift**2, sizes), axis=1)
        return {
            "inputs": inputs.state(),
            "shapes": attrs.asdict(shapes),
            "outputs": outputs.state(),
            "blend": blend and blend.state(),
            "trust": trust,
            "sizes": attrs.asdict(forecast),
            "mix": np.array([1, direct]) / (1 + direct) / np.where(usual > 0, usual, 1),
            "to_variance": _ratio(np.square(rest), _rest_shape(sizes)),
            "calibration": uncalibrated(y.shape[1]),
            "targets": list(context.target_names),
        }

    def _library(self, context: sc.FitContext, rows: sc.Array) -> tuple[Library, sc.Array]:
        budget = attrs.evolve(self._budget, landmarks=self.landmarks)

        def build(X: sc.Array, groups: sc.Array) -> Library:
            return Library(X, None, groups, Layout.of(X, context.axis, context.blocks), budget)

        return _shared(context, rows, budget, build)

    def migrate(self, state: sc.State, version: int) -> sc.State:
        return from_first_version(state)

    def prepare(self, state: sc.State) -> sc.State:
        is_trusted = state["blend"] is None or state["trust"].any(axis=0)
        return {
            **state,
            "untrusted": None if np.all(is_trusted) else 1.0 * ~is_trusted,
            "inputs": PCA(**state["inputs"]),
            "shapes": Scores(**state["shapes"]),
            "outputs": PCA(**state["outputs"]),
            "blend": state["blend"] and Blend.restore(state["blend"]),
            "sizes": Forecast.restore(state["sizes"]),
        }

    def projections(self, state: sc.State) -> Iterable[sc.Array]:
        return [
            part.projection for part in (state["inputs"], state["shapes"], state["blend"]) if part
        ]

    def risk(self, state: sc.State, batch: sc.Batch) -> AnyArray:
        return _answer_once(state, batch).risk

    def details(self, state: sc.State, batch: sc.Batch) -> Mapping[str, AnyArray]:
        (_, opinion, rest, excess), scaling = _answer_once(state, batch), state["calibration"]
        variance = scaled(scaling["model"], (opinion - batch.prediction) ** 2 + rest)
        details = {"second_opinion": opinion, "excess_disagreement": excess}
        if state["blend"] is None:
            return {**details, "error_variance": variance + excess}
        own = scaled(scaling["fallback"], rest) + excess
        if state["untrusted"] is not None:  # such an opinion is the prediction, and no better
            own = batch.xp.maximum(own, variance * like(state["untrusted"], own))
        own = batch.xp.sqrt(own)
        return {**details, "error_variance": variance, "fallback": opinion, "fallback_error": own}

    def calibrate(self, state: sc.State, held_out: sc.HeldOut) -> sc.State:
        return {**state, "calibration": calibrated(state["calibration"], held_out)}

    def notes(self, state: sc.State) -> Iterable[sc.Finding]:
        return advice(state["calibration"], state["targets"])


@attrs.frozen(kw_only=True)
class QuickOpinion(SecondOpinion):
    """A quicker ``SecondOpinion`` with fewer views and landmarks, for the ``fast`` preset."""

    _budget: ClassVar[Budget] = attrs.evolve(_BUDGET, filters=(), members=2)

    landmarks: int = attrs.field(
        default=_FEW_LANDMARKS, validator=[instance_of(int), ge(8), le(4096)]
    )


def _shared(
    context: sc.FitContext, rows: sc.Array, key: Hashable, build: Callable[[sc.Array, sc.Array], T]
) -> tuple[T, sc.Array]:
    """What ``build`` makes of spectra and their groups, and where these held-out rows are in those.

    Where they are the training rows, it is built once, from the spectra of all folds. But a few
    samples shape their components so much that a fold would no longer behave like new rows.
    """
    held, every = context.held_out, context.all_folds
    suits = len(np.unique(every.groups)) >= _SHARED_FROM and len(every.X) <= _MOST_ROWS
    if not (suits and np.array_equal(held.X, context.X)):
        return build(held.X[rows], held.groups[rows]), np.arange(len(rows))
    built = every.once(("second-opinion", key), lambda: build(every.X, every.groups))
    return built, every.places[rows]


def _answer_once(state: sc.State, batch: sc.Batch) -> _Answer:
    return batch.once(id(state["mix"]), lambda: _answer(state, batch))


def _answer(state: sc.State, batch: sc.Batch) -> _Answer:
    X, prediction, scale = batch.X, batch.prediction, batch.output_scale
    blend = state["blend"] or sc.capability(batch.model, Blended).blend
    opinions = blend.workings(batch).opinions
    disagreement = blend.disagreement(opinions)
    unit, excess = scale**2, at_least(disagreement - like(blend.usual_disagreement, X), 0)
    if state["blend"] is None:  # the forecast has learned from neither
        shift = apart = batch.xp.zeros_like(prediction)
        visible = excess / unit
    else:
        shift = weighted_sum(state["trust"], (opinions - prediction) / scale)
        apart, visible = disagreement / unit, shift**2
    scores, energy = state["inputs"].split_once(batch)
    shapes = state["shapes"].projected(X, batch.project(state["shapes"].projection))
    seen = Seen(scores, energy, shapes, prediction, scale, shift, apart)
    sizes = state["sizes"](traits(seen, state["inputs"], state["outputs"]))
    from_parts, direct = _forecasts(visible, sizes)
    return _Answer(
        risk=from_parts * float(state["mix"][0]) + direct * float(state["mix"][1]),
        opinion=prediction + shift * scale,
        rest=like(state["to_variance"], X) * _rest_shape(sizes) * unit,
        excess=excess,
    )


def _forecasts(visible: AnyArray, sizes: AnyArray) -> tuple[AnyArray, AnyArray]:
    """The error's size from its two parts, and as forecast directly.

    ``visible`` is the square of the part that the blend shows.
    """
    return namespace(sizes).sqrt(row_means(visible) + sizes[:, 0] ** 2), sizes[:, 1]


def _rest_shape(sizes: AnyArray) -> AnyArray:
    """An output's own forecast is noisy, so half of its variance follows that of all outputs."""
    return sizes[:, :1] * sizes[:, 2:]


def _ratio(wanted: sc.Array, got: sc.Array) -> sc.Array:
    return np.asarray(wanted.mean(axis=0) / np.maximum(got.mean(axis=0), np.finfo(float).tiny))
