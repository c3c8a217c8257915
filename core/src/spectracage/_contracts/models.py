"""What a model must offer, and the capabilities that it may."""

from __future__ import annotations

import inspect
from abc import abstractmethod
from collections.abc import Callable
from enum import StrEnum
from typing import Any, Protocol, Self, TypeVar, cast

import attrs
import numpy as np

from spectracage._base import Array, ModelError
from spectracage._plugins import Component, State
from spectracage.numerics import like, namespace

Capability = TypeVar("Capability")


class Need(StrEnum):
    """What a plugin may read: a capability of the model, or labels or errors of the rows.

    Attributes
    ----------
    LABELS
        Gives ``context.y``.
    ERRORS
        Gives ``context.held_out``, the out-of-fold predictions and errors.
    REFIT, ACTIVATIONS, HEAD, QUANTILES
        Give ``batch.member_predictions``, ``batch.activations``, ``batch.head_features`` and
        ``batch.quantiles(levels)``.
    DROPOUT, CLOUD, GRADIENTS, LINEAR, LATENT, STEPS
        Give a model that has the capability, as in ``capability(batch.model, HasDropout)``.
    """

    LABELS = "labels"
    ERRORS = "errors"
    REFIT = "refit"
    ACTIVATIONS = "activations"
    HEAD = "head"
    DROPOUT = "dropout"
    CLOUD = "cloud"
    GRADIENTS = "gradients"
    LINEAR = "linear"
    LATENT = "latent"
    QUANTILES = "quantiles"
    STEPS = "steps"


class Model(Protocol):
    """A fitted model. ``predict`` is all that it needs; the protocols below add capabilities.

    A capability is offered by having its method. A wrapper, whose methods work for only some of
    what it wraps, lists the capabilities that hold in a ``capabilities`` attribute instead. Four
    can only be listed: ``portable`` (``predict`` uses only the array API standard), ``masked``
    (it takes NaN), ``sample-weights`` (``fit`` and ``refit`` take ``weights=``) and ``limits``
    (that attribute has the least and the most of each output, ``(2, outputs)``). A model that is
    made of its training rows sets ``holds_rows``, and one with something to say about its fit
    has ``notes()``, which returns findings.

    A model or a learner may add ``for_features(count, names)``, and return itself made ready for
    arrays with those columns. ``names`` is None if they have none.

    A model that samples lists ``samples``, whose method ``samples(X)`` gives ``(n, draws,
    outputs)``. It may list ``modes`` too: ``modes(X)`` gives the share and the place of the two
    heaviest, ``(n, 2, 1 + outputs)``.
    """

    def predict(self, X: Array) -> Array:
        """Predict the targets.

        Parameters
        ----------
        X : (n, features)
            The spectra. They must be left as they are.

        Returns
        -------
        (n, outputs)
            The predictions.
        """


class Learner(Component):
    """A model that is not fitted yet. Entry point group ``spectracage.models``.

    It, or a model, may add ``fit_folds(data, folds)``, which a cage then calls in place of ``fit``
    or ``refit``. It gets the whole ``Dataset``, with axis and groups, and each row's fold, or None.
    It returns a function from a frozenset of folds to a model that their targets had no say in.
    So the fits of all folds can share what no target shaped.
    """

    @property
    def capabilities(self) -> frozenset[str]:
        """What its models will offer, so that a misfit is refused before any fitting."""
        return frozenset()

    @abstractmethod
    def fit(self, X: Array, y: Array, rng: np.random.Generator) -> Model:
        """Train a model.

        Parameters
        ----------
        X : (n, features)
            The training spectra.
        y : (n, outputs)
            Their targets.
        rng : numpy.random.Generator
            The source of all its random numbers.

        Returns
        -------
        Model
            The fitted model.
        """

    def for_features(self, count: int, names: tuple[str, ...] | None) -> Self:
        """Get ready for arrays with certain columns.

        Parameters
        ----------
        count : int
            The number of features.
        names : tuple of str or None
            Their names, if they have any.

        Returns
        -------
        Learner
            The learner to use. By default itself.
        """
        return self

    def memory(self, rows: int, features: int, outputs: int) -> float:
        """Estimate the memory that a cage around this model needs, beyond that of any fit.

        Parameters
        ----------
        rows, features, outputs : int
            The size of the training data.

        Returns
        -------
        float
            The peak, in bytes.
        """
        return 0


class Refittable(Protocol):
    """Capability ``refit``."""

    def refit(self, X: Array, y: Array, rng: np.random.Generator) -> Model:
        """Train a new model of the same kind from scratch. This one stays as it is.

        Parameters
        ----------
        X : (n, features)
            The training spectra.
        y : (n, outputs)
            Their targets.
        rng : numpy.random.Generator
            The source of all its random numbers.

        Returns
        -------
        Model
            The new model.
        """


class HasActivations(Protocol):
    """Capability ``activations``.

    Where they are linear, the model may add ``activation_map``: ``(W, b)`` with ``X @ W + b``.
    """

    def activations(self, X: Array) -> Array:
        """Give the values of a hidden layer, before its activation function.

        Parameters
        ----------
        X : (n, features)
            The spectra.

        Returns
        -------
        (n, units)
            The pre-activations.
        """


class HasHead(Protocol):
    """Capability ``head``: the last step is linear in some features."""

    @property
    def head(self) -> Head: ...

    def head_features(self, X: Array) -> Array:
        """Give the features that the linear head multiplies.

        Parameters
        ----------
        X : (n, features)
            The spectra.

        Returns
        -------
        (n, d)
            A new array, which the caller may change.
        """


class HasDropout(Protocol):
    """Capability ``dropout``."""

    def sample(self, X: Array, passes: int, seed: int) -> Array:
        """Predict several times with dropout switched on.

        Parameters
        ----------
        X : (n, features)
            The spectra.
        passes : int
            How many times. In one pass, all rows get the same masks.
        seed : int
            The seed of the masks.

        Returns
        -------
        (passes, n, outputs)
            The predictions of each pass.
        """


class HasCloud(Protocol):
    """Capability ``cloud``: a faster way to predict many small moves of each row."""

    def predict_cloud(self, X: Array, sigma: Array, steps: Array) -> Array:
        """Predict for noisy copies of each spectrum.

        A model that offers ``samples`` may estimate the moves from fewer draws.

        Parameters
        ----------
        X : (n, features)
            The spectra.
        sigma : (features,) or (n, features)
            Their noise.
        steps : (k, features)
            The moves, in units of ``sigma``.

        Returns
        -------
        (k, n, outputs)
            ``predict(X + sigma * steps[k])`` for each ``k``.
        """


class Storable(Protocol):
    """Capability ``store``: the model is saved inside a cage file."""

    def store(self) -> tuple[str, State]:
        """Give the model as plain data, for the cage's file.

        ``restore(state)`` is a static method, and must never run code from the state.

        Returns
        -------
        name : str
            The name of a model plugin.
        state : State
            What the ``restore`` of that plugin's class rebuilds the model from.
        """


class HasWeights(Protocol):
    """Capability ``weights``: the model cannot be saved, but its refits can, given it."""

    def weights(self) -> State:
        """Give what this model has learned.

        Returns
        -------
        State
            Its weights, as arrays.
        """

    def with_weights(self, weights: State) -> Model:
        """Make a model of the same design with other weights.

        Parameters
        ----------
        weights : State
            What ``weights`` returned for such a model.

        Returns
        -------
        Model
            The new model.
        """


class HasGradients(Protocol):
    """Capability ``gradients``."""

    def gradients(self, X: Array) -> Array:
        """Differentiate the predictions with respect to the spectra.

        Parameters
        ----------
        X : (n, features)
            The spectra.

        Returns
        -------
        (n, features, outputs)
            Each output's derivative by each feature.
        """


class IsLinear(Protocol):
    """Capability ``linear``."""

    def linear_map(self) -> tuple[Array, Array]:
        """Give the coefficients for which the prediction is ``X @ W + b``.

        Returns
        -------
        W : (features, outputs)
            The slopes.
        b : (outputs,)
            The intercepts.
        """


class HasLatent(Protocol):
    """Capability ``latent``: the k components of a PLS, for scores of unit variance."""

    def latent(self) -> State | None:
        """Describe the model's latent variables, such as those of PLS.

        Returns
        -------
        State or None
            Orthonormal ``weights`` ``(features, k)``, the outputs' ``slopes`` ``(k, outputs)``, and
            the features' ``correlations`` with the scores. None stands for what was not kept.
        """


class HasQuantiles(Protocol):
    """Capability ``quantiles``: the model's own uncertainty."""

    def quantiles(self, X: Array, levels: Array) -> Array:
        """Give quantiles of the model's own distribution for each output.

        Parameters
        ----------
        X : (n, features)
            The spectra.
        levels : (levels,)
            The probabilities, each between 0 and 1.

        Returns
        -------
        (levels, n, outputs)
            The quantiles for each row.
        """


class HasProjection(Protocol):
    """Capability ``projection``: ``predict(X)`` is ``predict_projected(X, X @ projection)``.

    The cage then does that product together with those of the indicators. To share more with
    them, the model may add ``predict_shared(rows)``, which the cage then calls. ``rows`` has the
    ``X``, ``project`` and ``once`` of a ``Batch``.
    """

    @property
    def projection(self) -> Array:
        """``(features, k)``, and the same object each time."""

    def predict_projected(self, X: Array, Z: Array) -> Array: ...


class HasSteps(Protocol):
    """Capability ``steps``: the prediction is ``regressor.predict(inputs(X))``.

    Optional: ``sources(features)``, the raw column that each input stands for, or -1 if none.
    """

    @property
    def regressor(self) -> Model: ...

    def inputs(self, X: Array) -> Array:
        """Run the preprocessing steps.

        Parameters
        ----------
        X : (n, features)
            The spectra as they are measured.

        Returns
        -------
        (n, inputs)
            The preprocessed spectra, with NaN in a row that a step cannot take.
        """


@attrs.frozen(eq=False)
class Head:
    """A linear head: ``encode(ŷ) = features @ weights + intercept``.

    Parameters
    ----------
    weights : (d, outputs)
        The coefficients of the head's features.
    intercept : (outputs,)
        The constant term.
    penalty
        The ridge penalty on the weights; the intercept has none.
    power
        Targets are encoded as ``sign(y) * abs(y) ** power``.
    exact
        Whether the features ignore the labels and the weights are the ridge solution. If so,
        leaving rows out has a closed form, and no fold needs a refit.
    """

    weights: Array
    intercept: Array
    penalty: float = 0.0
    power: float = 1.0
    exact: bool = False

    def encode(self, y: Array) -> Array:
        return _signed_power(y, self.power)

    def decode(self, z: Array) -> Array:
        return _signed_power(z, 1 / self.power)

    def predict(self, features: Array) -> Array:
        return self.decode(features @ like(self.weights, features) + like(self.intercept, features))


def _signed_power(values: Array, power: float) -> Array:
    return values if power == 1 else namespace(values).copysign(abs(values) ** power, values)


#: Each capability's protocol, the members that show it, and what has it, in words.
CAPABILITIES: dict[str, tuple[object, str, str]] = {
    "refit": (Refittable, "refit", "a model that can be refitted"),
    "activations": (HasActivations, "activations", "a model with hidden activations"),
    "head": (HasHead, "head_features head", "a model with a linear last layer"),
    "dropout": (HasDropout, "sample", "a model with dropout"),
    "cloud": (HasCloud, "predict_cloud", "a model that predicts clouds"),
    "store": (Storable, "store", "a model that can be saved"),
    "weights": (HasWeights, "weights with_weights", "a model whose weights can be saved"),
    "gradients": (HasGradients, "gradients", "a model with gradients"),
    "linear": (IsLinear, "linear_map", "a linear model"),
    "latent": (HasLatent, "latent", "a PLS model"),
    "quantiles": (HasQuantiles, "quantiles", "a model that states its own uncertainty"),
    "projection": (HasProjection, "predict_projected projection", "a model that projects"),
    "steps": (HasSteps, "inputs regressor", "a model with preprocessing"),
    "portable": (None, "", "a model that predicts on any array library"),
    "masked": (None, "", "a model that takes NaN"),
    "sample-weights": (None, "", "a model that can be trained with weights"),
}


def capabilities(model: object) -> frozenset[str]:
    """List what a model offers to indicators and explainers.

    Parameters
    ----------
    model : Model
        The model, as from ``as_model``.

    Returns
    -------
    frozenset of str
        Names such as ``"gradients"`` and ``"refit"``.
    """
    if (listed := getattr(model, "capabilities", None)) is not None:
        return frozenset(listed)
    return frozenset(name for name in CAPABILITIES if _shows(model, name))


def _shows(model: Any, name: str) -> bool:
    """A method's name may be chance, so it must also take the protocol's arguments."""
    protocol, (method, *others) = CAPABILITIES[name][0], CAPABILITIES[name][1].split() or [""]
    if not (hasattr(model, method) and all(hasattr(model, other) for other in others)):
        return False
    _, *names = inspect.signature(getattr(protocol, method)).parameters
    by_name = dict.fromkeys(names[1:] if name == "dropout" else ())  # much else is called sample
    by_position = names[: len(names) - len(by_name)]
    try:
        inspect.signature(getattr(model, method)).bind(*by_position, **by_name)
    except (TypeError, ValueError):
        return False
    return True


def capability(model: object, protocol: Callable[..., Capability]) -> Capability:
    """The model typed as a protocol, or a ``ModelError`` if it does not offer that.

    A protocol of your own is offered by a model that has all its public members.

    Parameters
    ----------
    model : Model
        The model, as from ``as_model``.
    protocol : type
        Such as ``HasGradients``.

    Returns
    -------
    object
        The same model, with that type for a type checker.
    """
    name = next((name for name, (one, *_) in CAPABILITIES.items() if one is protocol), None)
    if name is None:
        members = {*dir(protocol), *getattr(protocol, "__annotations__", ())}
        if lacks := sorted(one for one in members if one[0] != "_" and not hasattr(model, one)):
            raise ModelError(f"{protocol.__name__} needs a model that has {', '.join(lacks)}.")
    elif name not in capabilities(model):
        raise ModelError(f"This needs {CAPABILITIES[name][2]} ({name!r}), and that is missing.")
    return cast("Capability", model)
