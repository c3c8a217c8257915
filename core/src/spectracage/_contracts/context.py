"""What an indicator is given. Its arrays are shared with the others: do not write to them."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Protocol, TypeVar

import attrs
import numpy as np

from spectracage._base import Array, PluginError
from spectracage._contracts.adapting import inputs_of
from spectracage._contracts.models import HasQuantiles, Model, capabilities, capability
from spectracage._contracts.rows import Rows, once
from spectracage._data import Metric
from spectracage.numerics import AnyArray, broadcast_like, namespace

T = TypeVar("T")


@attrs.frozen(eq=False)
class HeldOut:
    """Labelled rows, with predictions from a model that never saw them or their groups.

    ``error`` is the metric per row, and ``groups`` holds integer codes. In ``calibrate``,
    ``details`` holds what the indicator's ``details`` gave for these rows before calibration.
    """

    X: Array
    y: Array
    prediction: Array
    error: Array
    groups: Array
    details: Mapping[str, Array] = attrs.field(factory=dict)


@attrs.frozen
class Access:
    """What one indicator has declared. To read more could calibrate it on rows that it learned."""

    label: str
    reads: frozenset[str]
    raw: bool

    def require(self, need: str, what: str) -> None:
        if need not in self.reads:
            needs = ", ".join(f'"{name}"' for name in sorted({need, *self.reads}))
            raise PluginError(
                f"The indicator {self.label} reads {what} without needing it. Add this line to "
                f"its class: needs = {{{needs}}}"
            )


@attrs.frozen(eq=False, repr=False)
class Batch:
    """Finite rows to be judged, as the regressor gets them or, for a ``raw`` indicator, before.

    While ``probing``, they are an explanation's many probes, and a cheaper risk will do.
    """

    _rows: Rows
    _access: Access
    probing: bool = False

    @property
    def xp(self) -> Any:
        """The array API namespace of the rows. ``xp.asarray`` brings a state's arrays into it."""
        return namespace(self.X)

    def project(self, matrix: Array) -> AnyArray:
        """Multiply the rows by a matrix. All that indicators name in ``projections`` share one
        product.

        Parameters
        ----------
        matrix : (features, k)
            The matrix.

        Returns
        -------
        (n, k)
            ``X @ matrix``.
        """
        return self._rows.project(matrix, self._access.raw and self._rows.guarded.has_steps)

    @property
    def X(self) -> Array:
        """``(n, features)``"""
        return self._rows.raw if self._access.raw else self._rows.inputs

    @property
    def sigma(self) -> AnyArray:
        """``(n, features)``: a broadcast view where all rows have the same."""
        rows = self._rows
        return broadcast_like(self.X, rows.sigma if self._access.raw else rows.input_sigma)

    @property
    def shared_sigma(self) -> Array | None:
        """``(features,)``: the σ of all rows, or None if each has its own."""
        sigma = self._rows.sigma if self._access.raw else self._rows.input_sigma
        return sigma if sigma.ndim == 1 else None

    @property
    def masked(self) -> Array:
        """Which bins of the raw spectra came as NaN, and are filled in here."""
        return np.asarray(np.isnan(self._rows.given))

    @property
    def usual_sigma(self) -> Array:
        """``(features,)``: the σ of rows that bring none."""
        return self._rows.guarded.sigma if self._access.raw else self._rows.guarded.input_sigma

    @property
    def correlation(self) -> Array | None:
        """Of the raw spectra's noise, ``(features, features)``, if they came with a covariance."""
        if (covariance := self._rows.covariance) is None or not self._access.raw:
            return None
        size = np.where(np.diag(covariance) > 0, np.sqrt(np.diag(covariance)), 1)
        return np.asarray(self.once("correlation", lambda: covariance / np.outer(size, size)))

    @property
    def model(self) -> Model:
        """The model that takes ``X``. ``spectracage.capability`` gives its other methods."""
        return self._rows.guarded.model if self._access.raw else self._rows.guarded.regressor

    @property
    def capabilities(self) -> frozenset[str]:
        return capabilities(self.model)

    @property
    def prediction(self) -> Array:
        """``(n, outputs)``"""
        return self._rows.prediction

    @property
    def output_scale(self) -> AnyArray:
        """What to divide a spread by, ``(n, outputs)`` and positive.

        It is the prediction under a relative metric, and else the targets' training spread.
        """
        return self.once("scale", lambda: self._rows.guarded.metric.output_scale(self.prediction))

    @property
    def head_features(self) -> Array:
        """``(n, d)``"""
        self._access.require("head", "batch.head_features")
        return self._rows.head_features

    @property
    def activations(self) -> Array:
        """``(n, units)``"""
        self._access.require("activations", "batch.activations")
        return self._rows.activations

    @property
    def member_predictions(self) -> Array:
        """``(members, n, outputs)``, from models trained without one fold each."""
        self._access.require("refit", "batch.member_predictions")
        return self._rows.member_predictions

    def quantiles(self, levels: Array) -> Array:
        """Get the model's own quantiles. Unlike ``X``, its input has NaN in masked bins.

        Parameters
        ----------
        levels : (levels,)
            The probabilities, each between 0 and 1.

        Returns
        -------
        (levels, n, outputs)
            The quantiles for each row.
        """
        self._access.require("quantiles", "batch.quantiles")
        rows, guarded = self._rows, self._rows.guarded
        inputs = inputs_of(guarded.model, rows.given) if rows.is_masked else rows.inputs
        return capability(guarded.regressor, HasQuantiles).quantiles(inputs, levels)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for all methods and indicators that see these rows.

        Parameters
        ----------
        key : hashable
            A name for the result.
        compute : function
            It takes no arguments, and is called only the first time that ``key`` is asked for.

        Returns
        -------
        object
            What ``compute`` returned.
        """
        is_apart = self._access.raw and self._rows.guarded.has_steps
        return once(self._rows.cache, ("raw", key) if is_apart else key, compute)


@attrs.frozen(eq=False, repr=False)
class AllFolds:
    """The spectra of all folds, without their targets, for work that the folds' fits can share.

    A fit is judged on the fold that it lacks. So take from here only what does not make those rows
    look more ordinary than new ones, such as a basis to regress on. The fit's own rows are
    ``X[places]``.
    """

    X: Array
    groups: Array
    places: Array
    _cache: dict[Hashable, Any]

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for all folds. No target or model may have a part in it.

        Parameters
        ----------
        key : hashable
            A name for the result.
        compute : function
            It takes no arguments, and is called only the first time that ``key`` is asked for.

        Returns
        -------
        object
            What ``compute`` returned.
        """
        return once(self._cache, key, compute)


class TrainingQuantities(Protocol):
    """Training quantities, computed on first use."""

    def held_out(self, raw: bool) -> HeldOut: ...
    def rows(self, chosen: Any, members: bool) -> Rows: ...


@attrs.frozen(eq=False, repr=False, kw_only=True)
class FitContext:
    """The rows that the model was trained on, seen as in a ``Batch``.

    Attributes
    ----------
    X : (n, features)
        The training spectra.
    groups, folds : (n,) int
        Each row's sample and fold. A fold holds whole groups.
    ids : (n,)
        The user's labels for the rows, or their positions in the user's data.
    sigma : (features,) or (n, features)
        The noise of ``X``.
    axis, axis_unit, blocks, weights
        As in a ``Dataset``. Each may be None.
    all_rows : int
        The number of rows in the final fit. Size things by it, so that all folds are alike.
    all_folds : AllFolds
        ``X`` and ``groups`` of all folds, and ``once`` for work on them that reads no target. Where
        each fold has its own preprocessing, they are this context's rows.
    capabilities : frozenset of str
        What an indicator can ask for here: the model's capabilities, ``"labels"`` and ``"errors"``.
    metric : function
        ``metric(y, prediction)`` is the error of each row. It has ``name`` and ``pooling``.
    rng : numpy.random.Generator
        This indicator's own, so that no other changes its draws.
    feature_names, target_names : tuple of str
        The names of the columns of ``X`` and ``y``.
    model : Model
        The fitted model.
    """

    X: Array
    groups: Array
    folds: Array
    ids: Array
    sigma: Array
    axis: Array | None
    axis_unit: str | None
    blocks: Array | None
    weights: Array | None
    all_rows: int
    all_folds: AllFolds
    feature_names: tuple[str, ...]
    target_names: tuple[str, ...]
    model: Model
    capabilities: frozenset[str]
    metric: Metric
    rng: np.random.Generator
    _y: Array | None
    _access: Access
    _quantities: TrainingQuantities
    _cache: dict[Hashable, Any]

    @property
    def y(self) -> Array:
        """``(n, outputs)``"""
        self._access.require("labels", "context.y")
        if self._y is None:
            raise PluginError(f"{self._access.label} reads context.y, and there are no targets.")
        return self._y

    @property
    def held_out(self) -> HeldOut:
        """Rows with honest errors to learn from.

        They are the training rows, each predicted by the member that left it out, or
        held-out rows where the model cannot be refitted.
        """
        self._access.require("errors", "context.held_out")
        return self._quantities.held_out(self._access.raw)

    def batch(self, rows: Any = slice(None), *, members: bool = False) -> Batch:
        """Training rows as a batch. Take a few thousand at a time: a batch can be wide.

        Parameters
        ----------
        rows : index, optional
            Which training rows. By default all.
        members : bool
            Let the batch give the predictions of the ensemble's members.

        Returns
        -------
        Batch
            The rows as ``risk`` would get them.
        """
        return Batch(self._quantities.rows(rows, members), self._access)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for all that see these rows. It must not draw from ``rng``.

        Parameters
        ----------
        key : hashable
            A name for the result.
        compute : function
            It takes no arguments, and is called only the first time that ``key`` is asked for.

        Returns
        -------
        object
            What ``compute`` returned.
        """
        return once(self._cache, key, compute)
