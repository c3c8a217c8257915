"""A cage's answer for some rows."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from spectracage import _elsewhere
from spectracage._assess.judging import BOUNDS, widened
from spectracage._base import Array, Finding
from spectracage._plugins import Result


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Verdict(Result):
    """A cage's judgement of some spectra, with one entry for each row, in the same order.

    Attributes
    ----------
    prediction, expected_error : (n, outputs)
        The second is the root mean square error to expect. NaN where it is not known.
    risk : (n,)
        Higher is worse. Infinite for a row that was vetoed or could not be judged.
    accepted : (n,)
        Whether the risk is at most ``threshold``.
    findings
        For each row, the reason if it was rejected, and then any flags.
    indicator_risks, indicator_values : {name: (n,)}
        Each indicator's reading on the common scale, and in its own units. The common scale is the
        share of held-out rows with a lower value, and is more than 1 past them all.
    details : {name: {key: (n, ...)}}
        What else the indicators report. See ``intervals`` and ``influential_rows``.
    seconds
        The time that the model and each indicator took. Shared work counts for the first to ask.
    threshold : float
        The highest risk that is accepted.
    target_names : tuple of str
        The name of each output.
    ids, groups : (n,) or None
        The rows' labels and their samples, if the data had them.

    Examples
    --------
    >>> import spectracage as sc
    >>> from spectracage.testing import simulated
    >>> data = simulated(rows=200)
    >>> cage = sc.Runner("ridge", "fast").fit(data[:160])
    >>> X = data.X[160:162].copy()
    >>> X[1, 5] = float("nan")
    >>> verdict = cage.assess(X)
    >>> verdict.accepted.tolist()
    [True, False]
    >>> verdict.prediction[0].round(1).tolist()
    [3.8, 4.5]
    >>> print(verdict.codes[1])
    missing-values
    """

    kind = "verdict"
    prediction: Array
    expected_error: Array
    risk: Array
    accepted: Array
    findings: tuple[tuple[Finding, ...], ...]
    indicator_risks: Mapping[str, Array]
    indicator_values: Mapping[str, Array]
    details: Mapping[str, Mapping[str, Array]]
    threshold: float
    target_names: tuple[str, ...]
    ids: Array | None
    groups: Array | None
    seconds: Mapping[str, float]

    def __len__(self) -> int:
        return len(self.risk)

    @cached_property
    def codes(self) -> tuple[str, ...]:
        """One short fixed string a row: "accepted", "high-risk", "novel", "missing-values", ..."""
        rows = zip(self.accepted.tolist(), self.findings, strict=True)
        return tuple("accepted" if accepted else found[0].code for accepted, found in rows)

    @cached_property
    def reasons(self) -> tuple[str, ...]:
        """Why each row was rejected, and "" where it was accepted."""
        rows = zip(self.accepted.tolist(), self.findings, strict=True)
        return tuple("" if accepted else found[0].sentence for accepted, found in rows)

    @cached_property
    def flags(self) -> tuple[tuple[Finding, ...], ...]:
        """What else there is to say about each row."""
        rows = zip(self.accepted.tolist(), self.findings, strict=True)
        return tuple(found if accepted else found[1:] for accepted, found in rows)

    @property
    def judged(self) -> Array:
        """False for a row that was rejected because a value, the model or an indicator failed."""
        return np.asarray(~np.isnan([*self.indicator_risks.values()]).any(axis=0))

    @property
    def intervals(self) -> Mapping[str, Array] | None:
        """Prediction intervals ``(n, outputs)``, if an indicator gives them.

        ``lower`` and ``upper`` cover each output on its own; ``joint_lower`` and ``joint_upper``
        cover all at once.

        In the table, ``interval_level`` is the probability that they hold the truth.
        """
        details = self._first_with("lower")
        return {key: details[key] for key in BOUNDS if key in details} or None

    @property
    def influential_rows(self) -> Array | None:
        """The ids, or else positions, of the training rows with most influence, ``(n, k)``.

        They come from the indicator ``influence``. A file keeps them only with ``keep_rows=True``.
        """
        return self._first_with("influential_rows").get("influential_rows")

    @property
    def fallback(self) -> Array:
        """A second opinion's value, for a sound spectrum that the model fails on; else NaN."""
        return self._first_with("fallback").get("fallback", self.prediction * np.nan)

    @property
    def fallback_error(self) -> Array:
        """The root mean square error to expect of ``fallback``. Both are ``(n, outputs)``."""
        return self._first_with("fallback").get("fallback_error", self.prediction * np.nan)

    def widened(self, variance: Any) -> Verdict:
        """Add error from another source to the expected error and the intervals.

        Parameters
        ----------
        variance : (n, outputs)
            The variance of that error.

        Returns
        -------
        Verdict
            A copy with the same predictions and risks.
        """
        details = widened(self.details, self.prediction, np.asarray(variance))
        error = np.sqrt(np.square(self.expected_error) + variance)
        return attrs.evolve(self, expected_error=error, details=details)

    def by_sample(self, pattern: str | None = None) -> Verdict:
        """Take the repeats of each sample together, as the mean of those that are accepted.

        Parameters
        ----------
        pattern
            Its one bracket holds the sample's part of the id. By default the groups, or else the
            ids, name the samples.

        Returns
        -------
        Verdict
            One row for each sample. It is rejected if all its repeats are.

        Notes
        -----
        A sample is flagged ``repeats-disagree`` where the standard deviation of its repeats is over
        twice the expected error, and ``repeats-rejected`` where some were left out.
        """
        return _elsewhere.by_sample(self, pattern)

    def to_frame(self) -> Any:
        """Make a table of the verdict.

        Returns
        -------
        DataFrame
            One row for each row assessed, indexed by id where there are ids.
        """
        return _elsewhere.to_frame(self)

    def to_records(self) -> list[dict[str, Any]]:
        """List the table's rows, for JSON.

        Returns
        -------
        list of dict
            Each has its ``id`` and ``findings`` too. None stands for NaN.
        """
        return _elsewhere.to_records(self)

    def columns(self) -> dict[str, Any]:
        """Give the table's columns, without pandas.

        Returns
        -------
        dict
            The columns of ``to_frame``, by name.
        """
        return _elsewhere.columns(self)

    def _first_with(self, key: str) -> Mapping[str, Array]:
        return next((details for details in self.details.values() if key in details), {})

    def __repr__(self) -> str:
        accepted = int(self.accepted.sum())
        if len(self) == 1:
            outcome = f"accepted at risk {self.risk[0]:.3f}" if accepted else "rejected"
            return f"<Verdict: {', '.join([outcome, *map(str, self.findings[0])])}>"
        return (
            f"<Verdict: {accepted:,} of {len(self):,} rows accepted "
            f"({accepted / max(len(self), 1):.0%}) at risk ≤ {self.threshold:.3f}>"
        )
