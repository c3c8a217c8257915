"""Fitting a cage, step by step. Each step has a module of its own."""

from collections.abc import Hashable
from contextlib import AbstractContextManager, nullcontext

from spectracage import _elsewhere
from spectracage._assess import FittedParts
from spectracage._base import ConfigError, how_to_install
from spectracage._contracts import Model
from spectracage._data import Dataset
from spectracage._fit.calibrating import calibrate, check_users_model
from spectracage._fit.checking import Inputs, check_inputs
from spectracage._fit.planning import plan_rows
from spectracage._fit.scoring import score_held_out, without_constants
from spectracage._fit.training import train
from spectracage._plugins import hooks
from spectracage._risk import Gate
from spectracage._settings import Settings


def fit_parts(
    settings: Settings,
    data: Dataset | None,
    calibration: Dataset | None,
    *,
    models: dict[Hashable, Model] | None = None,
    target_names: tuple[str, ...] | None = None,
) -> tuple[FittedParts, Gate]:
    """All of a cage but its threshold, and the gate that is to set that.

    ``models`` lets several fits that differ only in their metric share the trained models.
    ``target_names`` serves rows that have no targets.
    """
    with _threads_for(None, calibration if data is None else data):
        inputs = screen_rows(settings, data, calibration)
    if inputs.calibration is not None and not (inputs.labelled or inputs.frozen):
        # Intervals take labels to calibrate, so they are set on the training rows first.
        parts, gate = fit_parts(settings, data, None, models=models)
        return _elsewhere.recalibrated(parts, inputs.calibration, gate), gate
    with _threads_for(inputs.source, inputs.data):
        plan = plan_rows(settings, inputs, target_names)
        trainer = train(plan, {} if models is None else models)
        held_out = without_constants(score_held_out(trainer), settings.indicators)
        parts = calibrate(trainer, held_out)
    return parts if parts.trained_here else check_users_model(parts, trainer), plan.gate


def _threads_for(model: object, data: object) -> AbstractContextManager[object]:
    limited = "threads_for" in dir(_elsewhere)
    return _elsewhere.threads_for(model, data) if limited else nullcontext()


def screen_rows(settings: Settings, data: Dataset | None, calibration: Dataset | None) -> Inputs:
    """Check the inputs. A plugin, if installed, also names bad training rows or leaves them out."""
    screen = hooks().hook.spectracage_screen
    screened: Inputs | None = screen(settings=settings, data=data, calibration=calibration)
    if screened is None and settings.exclude:
        raise ConfigError(f"exclude needs training rows, and a plugin. {how_to_install('faults')}")
    return screened or check_inputs(settings, data, calibration)
