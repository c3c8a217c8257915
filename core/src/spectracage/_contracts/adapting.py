"""Taking any object as a model, taking it apart, and checking what it returns."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from spectracage._base import Array, ConfigError, ModelError, SpectracageError, briefly, from_tensor
from spectracage._contracts.models import HasSteps, Model, capabilities, capability
from spectracage._plugins import Fitted, configure, hooks


@attrs.frozen
class _Function:
    function: Callable[[Array], Any]

    def predict(self, X: Array) -> Array:
        # A copy, because users' functions often normalise in place.
        return _as_prediction(self.function(np.array(X)), len(X))


def is_file_name(model: object) -> bool:
    """Plugins' names have dots too, so only a file that exists counts."""
    return isinstance(model, str) and "." in model and Path(model).is_file()


def adapt(model: object) -> Any:
    """A ``Model``, or a ``Learner`` if it has yet to be fitted."""
    if isinstance(model, str) and is_file_name(model):
        model = Path(model)
    if isinstance(model, str | Mapping):
        model = configure("models", model).plugin
    if isinstance(model, type):
        raise ConfigError(f"Expected a model, got a class. Write {model.__name__}().")
    adapted = hooks().hook.spectracage_adapt_model(model=model)
    if adapted is not None:
        return adapted
    if is_fitted(model) or (hasattr(model, "fit") and hasattr(model, "capabilities")):
        return model
    if callable(model):
        return _Function(model)
    hint = " Call its own explain or assess." if hasattr(model, "assess") else ""
    raise ModelError(
        "A model must be a plugin's name, an object with predict(X) or a function of X, "
        f"got {type(model).__name__}.{hint}"
    )


def as_model(model: object) -> Model:
    """Wrap a fitted estimator, network or function as a ``Model``.

    Parameters
    ----------
    model : object
        The estimator, network or function. An unfitted one raises ``ModelError``.

    Returns
    -------
    Model
        Its ``predict`` maps ``(n, features)`` to ``(n, outputs)``.
    """
    adapted: Model = adapt(model)
    if not is_fitted(adapted):
        raise ModelError(
            f"Expected a fitted model, but {model!r} has not been fitted. "
            "Fit it, or let a Runner do so and use its cage."
        )
    return adapted


def for_features(model: Any, count: int, names: tuple[str, ...] | None) -> Any:
    """Tell an adapted model which columns it will get, if it cares."""
    return model.for_features(count, names) if hasattr(model, "for_features") else model


def is_fitted(model: object) -> bool:
    return callable(getattr(model, "predict", None))


@contextmanager
def blaming_the_model(what: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except SpectracageError:
        raise
    except Exception as error:
        raise ModelError(f"The model {what}: {briefly(error)}{advice}") from error


def predict(model: Model, X: Array) -> Array:
    """The model's prediction as float64 ``(n, outputs)``."""
    if not isinstance(X, np.ndarray):
        return model.predict(X)
    return _as_prediction(model.predict(X if X.flags.writeable else X.copy()), len(X))


def _as_prediction(output: Any, rows: int) -> Array:
    if isinstance(output, Mapping) or (isinstance(output, tuple) and np.ndim(output[0])):
        raise ModelError(
            f"The model must return one array, got a {type(output).__name__}. If that holds its "
            'own uncertainty, use spectracage_models.wrap(model, returns="mean-sigma").'
        )
    try:
        prediction = np.asarray(from_tensor(output), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ModelError(f"The model must return an array of numbers: {error}.") from None
    if prediction.ndim == 0 and rows == 1:  # a model that squeezes its output
        prediction = prediction[None]
    if prediction.ndim == 1:
        prediction = prediction[None] if rows == 1 else prediction[:, None]
    if prediction.ndim != 2 or len(prediction) != rows or not prediction.shape[1]:
        raise ModelError(
            f"Given {rows} rows, the model must return shape ({rows},) or ({rows}, outputs), "
            f"but it returned {np.shape(output)}. It has to predict a whole batch at once."
        )
    return prediction


def has_steps(model: object) -> bool:
    return hasattr(model, "inputs") and "steps" in capabilities(model)


def regressor_of(model: Model) -> Model:
    return capability(model, HasSteps).regressor if has_steps(model) else model


def inputs_of(model: Model, X: Array) -> Array:
    """What the regressor is given."""
    if not has_steps(model):
        return X
    with np.errstate(all="ignore"), blaming_the_model("could not preprocess the spectrum"):
        inputs = capability(model, HasSteps).inputs(X)
    return np.asarray(inputs, dtype=np.float64) if isinstance(X, np.ndarray) else inputs


def taken_apart(model: Any) -> tuple[tuple[Fitted, ...], Model, tuple[Fitted, ...]]:
    """The stages that a cage put before the model, the bare model, and the stages after it."""
    return model.taken_apart() if hasattr(model, "taken_apart") else ((), model, ())


def stages_of(model: Model) -> tuple[Fitted, ...]:
    before, _, after = taken_apart(model)
    return (*before, *after)
