"""What ordinary spectra are like, and how far a spectrum is from them.

A spectrum is ``mean + z @ loadings + e``. The scores ``z`` are standard normal, and the remainder
``e`` is autoregressive along the axis: a banded ``W`` makes it white. With the precision Ω of
the sum, a departure ``r`` has the *distance* ``rᵀΩr`` and the *pull* ``Ωr``. Taking ``a·b`` away
lowers the distance by at most ``(bᵀΩr)² / bᵀΩb``, so one pull tests any number of shapes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import attrs
import numpy as np
from spectracage import Array
from spectracage.numerics import AnyArray, namespace

from spectracage_diagnosis._arrays import dot, largest
from spectracage_diagnosis._banded import Banded, lower_times, squared
from spectracage_diagnosis._grid import Grid
from spectracage_diagnosis._guess import Guess

LEADING = 11  # the components that a distortion's shape is taken from
_TAILS = 6.0  # degrees of freedom of Student's t: the noise level differs between spectra
_VARIED = 4.0  # how much more than the training samples a sound one may vary
_UNNOTICED = 0.01  # the distance of a free shape that is as large as a whole spectrum
_QUIETEST = 0.2  # no spectrum is credited with less than this share of the usual distance


@attrs.frozen(eq=False)
class Ordinary:
    """A density over the bins of ``grid``. It holds nothing about single rows.

    Attributes
    ----------
    grid : Grid
        The bins that it covers.
    mean : (bins,)
        The mean spectrum.
    loadings : (rank, bins)
        Orthogonal once whitened.
    whitener : (lags + 1, bins)
        The bands of the triangular matrix that makes the noise white.
    height
        The usual range of a spectrum's values.
    level : (terms, bins) or None
        Given where the model ignores gain: a spectrum is then measured against its own size,
        less these orthonormal terms.
    """

    grid: Grid
    mean: Array
    loadings: Array
    whitener: Array
    height: float
    level: Array | None = None

    def look(self, X: Array, unit: Array | float = 1.0, hidden: Array | None = None) -> Look:
        """Compare spectra with ordinary ones.

        Parameters
        ----------
        X : (n, bins)
            The spectra.
        unit : float or (n,)
            The variance of each row's noise, as a multiple of the usual.
        hidden : (bins,) bool, optional
            Bins to treat as missing.

        Returns
        -------
        Look
            The comparison, as a fault is given it.
        """
        return Look(self, X, np.broadcast_to(unit, len(X)), hidden)

    def split(self, departures: Array) -> tuple[Array, Array, Array]:
        """Split departures from the mean into ordinary variation and the rest.

        Parameters
        ----------
        departures : (n, bins)
            Spectra less the ``mean``.

        Returns
        -------
        scores : (n, rank)
            The amount of each of the ``loadings``.
        remainder : (n, bins)
            What the loadings leave.
        pull : (n, bins)
            The remainder times the inverse covariance of the noise.
        """
        scores = departures @ self.projector
        remainder = scores @ self.loadings
        np.subtract(departures, remainder, out=remainder)
        return scores, remainder, self.precision.times(remainder)

    def is_free(self, shapes: Array) -> Array:
        """Find the shapes that are left free because the model ignores them.

        Parameters
        ----------
        shapes : (count, bins)
            One shape in each row.

        Returns
        -------
        (count,) bool
            True for those shapes. A test for one of them would see only rounding errors.
        """
        scores, remainder, pull = self.split(shapes)
        distance = np.vecdot(remainder, pull) + np.vecdot(scores, scores)
        whole = max(self.mean @ self.mean, self.height**2)
        return np.asarray(distance * whole < _UNNOTICED * np.vecdot(shapes, shapes))

    def guess(self, bins: Array, variance: float = np.inf) -> Guess:
        """Prepare to guess some bins from the others.

        Parameters
        ----------
        bins : (bins,) bool
            The bins to guess.
        variance : float
            How much more noise than usual they have. The default, infinity, means that they are
            missing.

        Returns
        -------
        Guess
            It is cached for these bins.
        """
        return self._guesses(bins.tobytes(), variance)  # type: ignore[no-any-return]

    def brightness(self, X: AnyArray) -> AnyArray:
        """Measure the size of each spectrum. It needs ``level``.

        Parameters
        ----------
        X : (n, bins)
            The spectra.

        Returns
        -------
        (n,)
            Each size as a multiple of the mean spectrum's.
        """
        return namespace(X).maximum(size_of(X, self.level) / self._usual_size, 1e-6)

    def with_loadings(self, loadings: Array) -> Ordinary:
        """Make a copy with other loadings.

        Parameters
        ----------
        loadings : (rank, bins)
            They need not be orthogonal.

        Returns
        -------
        Ordinary
            The copy, whose loadings are turned to be orthogonal once whitened.
        """
        white = lower_times(self.whitener, loadings)
        turn = np.linalg.svd(np.transpose(np.linalg.qr(white.T, mode="r")))[0]
        return attrs.evolve(self, loadings=turn.T @ loadings)

    @cached_property
    def varied(self) -> Ordinary:
        """The same instrument, with samples whose composition varies more."""
        return attrs.evolve(self, loadings=_VARIED * self.loadings)

    @cached_property
    def precision(self) -> Banded:
        """The remainder's, ``WᵀW``."""
        return Banded(squared(self.whitener))

    @cached_property
    def relief(self) -> Array:
        """``V``, ``(rank, bins)``, such that ``Ω = WᵀW − VᵀV``."""
        return np.asarray(self.precision.times(self.loadings) / np.sqrt(self._gains)[:, None])

    @cached_property
    def sharpness(self) -> Array:
        """The diagonal of Ω: one over the variance of a bin, given all the others."""
        alone = self.precision.bands[0]
        return np.asarray(np.maximum(alone - np.square(self.relief).sum(axis=0), 1e-9 * alone))

    @cached_property
    def noise(self) -> Array:
        """How far a bin usually lies from what all the others imply."""
        return np.asarray(self.sharpness**-0.5)

    @cached_property
    def _gains(self) -> Array:
        return np.asarray(1 + np.square(lower_times(self.whitener, self.loadings)).sum(axis=1))

    @cached_property
    def projector(self) -> Array:
        """``(bins, rank)``, from departures to scores."""
        return np.ascontiguousarray(self.relief.T / np.sqrt(self._gains))

    @cached_property
    def _usual_size(self) -> float:
        return 1.0 if self.level is None else float(size_of(self.mean[None], self.level)[0])

    @cached_property
    def _guesses(self) -> Any:
        def build(mask: bytes, variance: float) -> Guess:
            bins = np.flatnonzero(np.frombuffer(mask, dtype=bool))
            return Guess(whitener, precision, loadings, bins, variance)

        whitener, precision, loadings = self.whitener, self.precision, self.loadings
        return lru_cache(maxsize=max(2, min(32, 2**22 // (loadings.size + 1))))(build)


def alike(masks: Array) -> Iterator[tuple[Array, Array]]:
    """Each distinct row of ``masks``, with the positions of the rows that equal it."""
    rows = defaultdict(list)
    for row, mask in enumerate(masks):
        rows[mask.tobytes()].append(row)
    return ((masks[same[0]], np.array(same)) for same in rows.values())


def chosen(choices: Sequence[Sequence[int]], count: int) -> Array:
    """The choices as masks, ``(choices, count)``."""
    return np.array([[shape in choice for shape in range(count)] for choice in choices])


def size_of(X: AnyArray, level: Array | None) -> AnyArray:
    """The length of each row, less its part along the orthonormal rows of ``level``."""
    xp = namespace(X)
    if level is not None and len(level):
        X = X - (X @ xp.asarray(level.T)) @ xp.asarray(level)
    return xp.sqrt(dot(X, X))


@attrs.frozen(eq=False)
class Fit:
    """Shapes fitted to each of ``n`` spectra.

    ``change`` is their sum. The rows of ``doubt``, ``(n, shapes, bins)``, are independent errors
    of one standard deviation in it. ``evidence`` is net of a charge for each shape used.
    ``rival`` is the change of the likeliest choice that differs much from ``change``, and ``lead``
    is how much less evidence it has. That is infinite if there is none.
    """

    amounts: Array
    change: Array
    doubt: Array
    evidence: Array
    rival: Array | None = None
    lead: Array | None = None


class Look:
    """Spectra as measured against the ordinary ones: what a fault is given.

    Attributes
    ----------
    ordinary, grid
        The description of ordinary spectra, and its bins.
    X : (n, bins)
        Hidden bins hold their likeliest values.
    stated, unit : (n,)
        The variance to expect in each row, against the usual: by its own σ, and also by its
        brightness. ``distance`` is divided by ``unit``.
    hidden : (bins,) bool or None
        The bins that are treated as missing.
    scores : (n, rank)
        The amount of each ordinary pattern in each row.
    remainder, pull : (n, bins)
        What those patterns leave, and that times the inverse covariance of the noise.
    xp
        The array API namespace of the arrays here. It is NumPy for a fault that is not portable.
    distance : (n,)
        Near the number of bins for an ordinary spectrum.
    rival : (n,) or 0
        The evidence of the best fault so far. A mend may give up on a row that is far short of it.
    """

    def __init__(self, ordinary: Ordinary, X: Array, stated: Array, hidden: Array | None) -> None:
        self.ordinary, self.grid = ordinary, ordinary.grid
        self.stated: AnyArray = stated
        self.rival: Array | float = 0.0
        self.hidden = hidden if hidden is not None and hidden.any() else None
        departures = X - ordinary.mean
        if self.hidden is not None:
            departures = self._seen(np.where(self.hidden, 0, departures))
            X = np.where(self.hidden, ordinary.mean + departures, X)
        self._measure(X, *ordinary.split(departures))

    def _measure(self, X: AnyArray, scores: AnyArray, remainder: AnyArray, pull: AnyArray) -> None:
        xp = self.xp = namespace(X)
        self.X, self.scores, self.remainder, self.pull = X, scores, remainder, pull
        self.unit: AnyArray = self.stated
        if self.ordinary.level is not None:
            self.unit = self.stated * xp.square(self.ordinary.brightness(X))
        #: The part of the distance that is in the scores.
        self.inner = dot(scores, scores) / self.unit
        self.distance = xp.maximum(dot(remainder, pull) / self.unit + self.inner, 0.0)
        self._computed: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Compute something once for all the faults that look at these rows.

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
        if key not in self._computed:
            self._computed[key] = compute()
        return self._computed[key]

    def tested(self, shapes: Array) -> AnyArray:
        """Measure how strongly each row's departure from the ordinary follows some shapes.

        Parameters
        ----------
        shapes : (bins, count)
            One shape in each column.

        Returns
        -------
        (n, count)
            ``pull @ shapes``.
        """
        return self.pull @ shapes

    @cached_property
    def leading(self) -> AnyArray:
        """The amounts of the mean, which are 1, and of the leading loadings."""
        return np.column_stack([np.ones(len(self.X)), self.scores[:, :LEADING]])

    @cached_property
    def squares(self) -> AnyArray:
        """``(n, bins)``: the fall in ``rᵀΩr`` if that bin alone were free."""
        squares = self.pull * self.xp.asarray(self.ordinary.noise)
        squares *= squares
        return squares

    @cached_property
    def highest(self) -> AnyArray:
        """Each row's highest value."""
        return largest(self.X, axis=1)

    @property
    def smooth(self) -> Array:
        """The spectra without their remainder. Shapes taken from these do not fit the noise."""
        return np.asarray(self.X - self.remainder)

    def at(self, X: Array, rows: Any = slice(None), hiding: Array | None = None) -> Look:
        """Look at other values of these rows, or of some of them.

        Parameters
        ----------
        X : (n, bins)
            The other values, such as the spectra with a fault taken off.
        rows : index, optional
            Which of this look's rows they stand for. By default all.
        hiding : (bins,) bool, optional
            More bins to treat as missing.

        Returns
        -------
        Look
            The new look.
        """
        if hiding is None or self.hidden is not None:
            hiding = self.hidden if hiding is None else hiding | self.hidden
        return Look(self.ordinary, X, self.stated[rows], hiding)

    def evidence(self, drop: AnyArray) -> AnyArray:
        """Turn a fall in the distance from ordinary spectra into evidence for a fault.

        Parameters
        ----------
        drop : (n,)
            The fall in ``rᵀΩr``.

        Returns
        -------
        (n,)
            Twice the log likelihood ratio.
        """
        xp, bins, drop = self.xp, len(self.grid), drop / self.unit
        left = xp.maximum(self.distance - drop, _QUIETEST * bins)
        return (_TAILS + bins) * xp.log(1 + drop / (_TAILS + left))

    def smooth_evidence(self, drop: AnyArray) -> AnyArray:
        """As ``evidence``, for a smooth shape, which depends less on the noise than single bins do.

        Parameters
        ----------
        drop : (n,)
            The fall in ``rᵀΩr``.

        Returns
        -------
        (n,)
            The evidence for the shape.
        """
        return self.evidence(drop) * self.smoothing(drop)

    def smoothing(self, drop: AnyArray) -> AnyArray:
        """The factor from ``evidence`` to ``smooth_evidence``.

        Parameters
        ----------
        drop : (n,)
            The fall in ``rᵀΩr``.

        Returns
        -------
        (n,)
            The factor for each row.
        """
        xp, left = self.xp, (self.distance - drop / self.unit) / len(self.grid)
        return xp.sqrt(xp.minimum(xp.maximum(left, _QUIETEST), 3.0))

    def fit(
        self,
        shapes: Array,
        choices: Sequence[Sequence[int]] | None = None,
        *,
        averaged: bool = True,
    ) -> Fit:
        """Fit the amounts of some shapes to each row, by their posterior mean.

        The prior gives each shape about the size of the whole change, so that one which ordinary
        spectra also have stays small.

        Parameters
        ----------
        shapes : (n or 1, count, bins)
            The shapes, for each row or for all.
        choices : sequence of sequences of int, optional
            The sets of shapes that may occur together. By default all occur together.
        averaged : bool
            Average the choices by their evidence. If false, the likeliest is taken, and the others
            only add to the doubt.

        Returns
        -------
        Fit
            The amounts, the ``change`` that they make, its ``doubt`` and the ``evidence``.
        """
        count = shapes.shape[1]
        peaks = np.maximum(np.abs(shapes).max(axis=2), 1e-300)
        shapes = shapes / peaks[:, :, None]
        parts = self.ordinary.split(self._seen(shapes.reshape(-1, len(self.grid))))
        scores, remainder, pull = (part.reshape(len(shapes), count, -1) for part in parts)
        gram = (remainder @ pull.mT + scores @ scores.mT) / self.unit[:, None, None]
        fall = np.vecdot(remainder, self.pull[:, None]) + np.vecdot(scores, self.scores[:, None])
        fall /= self.unit[:, None]

        used = chosen(choices or [range(count)], count)
        strength = np.maximum(np.diagonal(gram, axis1=1, axis2=2), 1e-300)
        size = np.abs(fall / strength)[np.arange(len(fall)), (fall**2 / strength).argmax(axis=1)]
        for _ in range(1 + (count > 2)):
            prior = size[:, None, None] * used
            system = gram[:, None] * prior[..., None] * prior[..., None, :]
            system = system * (1 + 1e-11 * np.eye(count)) + np.eye(count)
            covariance = np.linalg.inv(system) * prior[..., None] * prior[..., None, :]
            amounts = np.vecdot(covariance, fall[:, None, None])
            drops = np.maximum(np.vecdot(amounts, fall[:, None]), 0).T * self.unit
            net = self.evidence(drops).T - np.linalg.slogdet(system)[1] - 2 * used.sum(axis=1)
            odds = np.exp((net - net.max(axis=1, keepdims=True)) / 2)
            odds[odds < 0.05] = 0
            odds /= odds.sum(axis=1, keepdims=True)
            mean = (odds[:, None] @ amounts)[:, 0]
            change = (mean[:, None] @ shapes)[:, 0]
            size = np.abs(change).max(axis=1)
        if not averaged:
            mean = amounts[np.arange(len(net)), net.argmax(axis=1)]
            change = (mean[:, None] @ shapes)[:, 0]
        apart = amounts - mean[:, None]
        spread = odds[..., None, None] * (covariance + apart[..., None] * apart[..., None, :])
        values, vectors = np.linalg.eigh(spread.sum(axis=1))
        doubt = (vectors * np.sqrt(np.maximum(values, 0))[:, None]).mT @ shapes
        squares = np.vecdot(apart @ (shapes @ shapes.mT), apart)
        others = np.where(4 * squares > np.vecdot(change, change)[:, None], net, -np.inf)
        rival = (amounts[np.arange(len(net)), others.argmax(axis=1)][:, None] @ shapes)[:, 0]
        evidence = net.max(axis=1)
        return Fit(mean / peaks, change, doubt, evidence, rival, evidence - others.max(axis=1))

    def _seen(self, departures: Array) -> Array:
        if self.hidden is None:
            return departures
        return departures - self.ordinary.guess(self.hidden).excess(departures)
