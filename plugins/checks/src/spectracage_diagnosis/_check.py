"""The conformance check for faults."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import attrs
import numpy as np
import spectracage as sc
from spectracage import Array, testing

from spectracage_diagnosis._fault import Mend
from spectracage_diagnosis._grid import Grid
from spectracage_diagnosis._ignored import Ignored
from spectracage_diagnosis._learning import Densities
from spectracage_diagnosis._ordinary import Look, Ordinary
from spectracage_diagnosis._wording import fields_of

_HELD_OUT, _SIZE = 10, 0.2


def check_fault(fault: object, data: sc.Dataset | None = None, *, only: str | None = None) -> None:
    """Raise ``AssertionError`` if a fault breaks its contract.

    Parameters
    ----------
    fault : str, mapping or Fault
        A plugin's name, a mapping with a name and options, or an instance.
    data
        Ordinary spectra, 30 or more. By default simulated ones, from 600 to 4,000 cm⁻¹.
    only
        One of ``FAULT_CHECKS``.
    """
    configured = sc.configure("faults", fault)
    subject = _Subject(
        configured.name, configured.described, _simulated() if data is None else data
    )
    FAULT_CHECKS.run(configured.name, subject, only)


@attrs.frozen(eq=False)
class _Subject:
    name: str
    fault: Any
    data: sc.Dataset

    @cached_property
    def ordinary(self) -> Ordinary:
        data, rows = self.data[_HELD_OUT:], np.arange(len(self.data) - _HELD_OUT)
        grid = Grid.of(data.X, np.ptp(data.X, axis=0) > 0, data.axis, data.axis_unit, data.blocks)
        densities = Densities(grid, grid.take(data.X), rows, Ignored(), 12)
        return densities.learn(rows, np.empty((len(rows), 0)), rows % 3, np.inf)[0]

    @cached_property
    def state(self) -> Any:
        state = self.fault.fit(self.ordinary, self.ordinary.grid.take(self.data.X[_HELD_OUT:]))
        testing.expect(state is not None, "it does not apply to these spectra; give others as data")
        return state

    @cached_property
    def clean(self) -> Array:
        return self.ordinary.grid.take(self.data.X[:_HELD_OUT])

    @cached_property
    def faulty(self) -> Array:
        """The clean spectra, if the fault gives no examples."""
        rng = np.random.default_rng(0)
        example = self.fault.example(self.state, self.ordinary, self.clean, _SIZE, rng)
        return self.clean if example is None else np.asarray(example)

    def look(self, rows: Any = slice(None)) -> Look:
        return self.ordinary.look(np.vstack([self.faulty, self.clean])[rows])

    def scan(self, rows: Any = slice(None)) -> Array:
        return np.asarray(self.fault.scan(self.state, self.look(rows)))

    def mend(self, rows: Any = slice(None)) -> Mend:
        mend: Mend = self.fault.mend(self.state, self.look(rows))
        testing.expect(
            isinstance(mend, Mend), f"mend must return a Mend, got {type(mend).__name__}"
        )
        return mend


FAULT_CHECKS = testing.Checks[_Subject]()


@FAULT_CHECKS
def _shapes(subject: _Subject) -> None:
    shape, scan, mend = subject.look().X.shape, subject.scan(), subject.mend()
    testing.expect_shape(mend.change, shape, "the change")
    testing.expect_finite(mend.change, "the change")
    for what, values in {"the scan": scan, "the evidence": mend.evidence, **mend.fields}.items():
        testing.expect_shape(values, shape[:1], what)
    testing.expect(
        (np.isfinite(scan) & (scan >= 0)).all(), "the scan must be finite and not negative"
    )


@FAULT_CHECKS
def _row_by_row(subject: _Subject) -> None:
    testing.expect_row_by_row(subject.scan, 2 * _HELD_OUT)
    testing.expect_row_by_row(lambda rows: subject.mend(rows).change, 2 * _HELD_OUT)


@FAULT_CHECKS
def _leaves_its_input(subject: _Subject) -> None:
    look, untouched = subject.look(), subject.look()
    subject.fault.scan(subject.state, look)
    subject.fault.mend(subject.state, look)
    for name in ("X", "pull", "scores", "distance"):
        same = np.array_equal(getattr(look, name), getattr(untouched, name))
        testing.expect(same, f"it changed look.{name}, which other faults share; work on a copy")


@FAULT_CHECKS
def _state_is_saved(subject: _Subject) -> None:
    again = subject.fault.scan(testing.saved_and_loaded(subject.state), subject.look())
    testing.expect_same(subject.scan(), again, "the scan differs once the state was saved")


@FAULT_CHECKS
def _wording(subject: _Subject) -> None:
    features = [str(column) for column in range(subject.data.X.shape[1])]
    fields = fields_of(subject.ordinary, subject.name, subject.mend()[0], features)
    testing.expect(subject.fault.says.format(**fields), "says must be a sentence's template")
    cause = subject.fault.cause
    testing.expect(cause and isinstance(cause, str), "cause must be a few words")


@FAULT_CHECKS
def _mends_its_example(subject: _Subject) -> None:
    if subject.faulty is subject.clean:
        return
    faulty, clean = np.median(subject.scan().reshape(2, -1), axis=1)
    testing.expect(
        faulty > clean, "the scan is no higher on its own examples than on clean spectra"
    )
    fault = subject.faulty - subject.clean
    left = fault - subject.mend().change[:_HELD_OUT]
    halved = np.linalg.norm(left) < np.linalg.norm(fault) / 2
    testing.expect(halved, "taking its change off leaves over half of its own examples' fault")


def _simulated() -> sc.Dataset:
    """Mixtures of six bands, from two detectors."""
    rng, axis = np.random.default_rng(0), np.linspace(600, 4000, 200)
    bands = np.exp(-(((axis - np.linspace(900, 3700, 6)[:, None]) / 70) ** 2))
    X = rng.normal(rng.normal(1, 0.1, (90, 6)) @ bands, 1e-3)
    return sc.Dataset(X, axis=axis, axis_unit="cm⁻¹", blocks=np.where(axis < 2000, "MCT", "InSb"))
