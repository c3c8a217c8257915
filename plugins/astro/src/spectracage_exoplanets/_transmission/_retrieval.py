"""The retrieval network of the PERTURB-c paper, as a model plugin."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
import spectracage as sc
from attrs import validators

from spectracage_exoplanets._physics import Array


def normalise(data: sc.Dataset) -> sc.Dataset:
    """Scale each spectrum, and its σ, to zero mean and unit spread. Inputs off the axis stay.

    The network does this itself, so its predictions do not change. It is for the cage, which
    would otherwise compare planets by their size and not by their atmosphere.

    Parameters
    ----------
    data : Dataset
        The spectra.

    Returns
    -------
    Dataset
        A scaled copy.
    """
    on_axis = np.ones(data.X.shape[1], bool) if data.axis is None else np.isfinite(data.axis)
    spectra = data.X[:, on_axis]
    centre = np.where(on_axis, spectra.mean(axis=1, keepdims=True), 0)
    spread = np.where(on_axis, _spread(spectra), 1)
    sigma = None if data.sigma is None else data.sigma / spread
    return attrs.evolve(data, X=(data.X - centre) / spread, sigma=sigma)


def _spread(spectra: Array) -> Array:
    spread = spectra.std(axis=1, keepdims=True)
    return np.where(spread > 0, spread, 1)


def _shapes(X: Array, priors: int) -> Array:
    spectra, rest = np.split(X, [X.shape[1] - priors], axis=1)
    return np.hstack([(spectra - spectra.mean(axis=1, keepdims=True)) / _spread(spectra), rest])


@attrs.frozen(eq=False, repr=False)
class FittedRetrieval:
    """The mean of several perceptrons. Side by side, their last layers make one linear head."""

    members: Sequence[Any]
    priors: int

    def predict(self, X: Array) -> Array:
        return np.asarray(self.predict_members(X).mean(axis=0))

    def predict_members(self, X: Array) -> Array:
        """Each member's answer, shape (members, n, outputs)."""
        shapes = _shapes(X, self.priors)
        return np.stack([member.predict(shapes) for member in self.members])

    def activations(self, X: Array) -> Array:
        shapes = _shapes(X, self.priors)
        return np.hstack([member.activations(shapes) for member in self.members])

    def head_features(self, X: Array) -> Array:
        shapes = _shapes(X, self.priors)
        return np.hstack([member.head_features(shapes) for member in self.members])

    @property
    def head(self) -> sc.Head:
        heads = [member.head for member in self.members]
        weights = np.vstack([head.weights for head in heads]) / len(heads)
        return sc.Head(weights, np.mean([head.intercept for head in heads], axis=0))

    def store(self) -> tuple[str, sc.State]:
        members = [member.store()[1] for member in self.members]
        return "exoplanets.retrieval", {"members": members, "priors": self.priors}

    def __repr__(self) -> str:
        return f"exoplanets.retrieval(members={len(self.members)})"


@attrs.frozen
class Retrieval(sc.Learner):
    """An ensemble of 128-256-128 perceptrons on each spectrum's shape. Training needs torch.

    A spectrum is scaled to zero mean and unit spread inside the model, so an explainer's
    perturbations pass through that step.

    Parameters
    ----------
    members
    priors
        How many of the last inputs are not part of the spectrum.
    epochs
        A ceiling on the passes over the data.
    threads
        How many members to train at once.
    """

    citation = (
        "PERTURB-c: Correlation Aware Perturbation Explainability for Regression Techniques to "
        "Understand Retrieval Black-boxes"
    )

    members: int = attrs.field(default=5, validator=validators.ge(1))
    priors: int = attrs.field(default=0, validator=validators.ge(0))
    epochs: int = attrs.field(default=60, validator=validators.ge(1))
    threads: int = attrs.field(default=1, validator=validators.ge(1))

    @property
    def capabilities(self) -> frozenset[str]:
        return frozenset({"activations", "head", "store"})

    def fit(self, X: Array, y: Array, rng: np.random.Generator) -> FittedRetrieval:
        if X.shape[1] - self.priors < 3:
            raise sc.DataError(
                f"A spectrum needs 3 bins to have a shape, got {X.shape[1] - self.priors}."
            )
        learner = _perceptron()(
            hidden=(128, 256, 128), dropout=0, epochs=self.epochs, patience=3, batch_size=256
        )
        shapes, members = _shapes(X, self.priors), []
        for member in sc.parallel_map(
            lambda _, own: learner.fit(shapes, y, own), None, rng.spawn(self.members), self.threads
        ):
            members.append(member)
            sc.progress("Training networks", len(members), self.members)
        return FittedRetrieval(members, self.priors)

    @staticmethod
    def restore(state: sc.State) -> FittedRetrieval:
        members = [_perceptron().restore(member) for member in state["members"]]
        return FittedRetrieval(members, int(state["priors"]))


@attrs.frozen(eq=False, repr=False)
class RefittedSingly(FittedRetrieval):
    """A trained ensemble whose refits are one network each, which is enough to learn its errors."""

    learner: Retrieval

    @classmethod
    def train(cls, learner: Retrieval, data: sc.Dataset, rng: np.random.Generator) -> Self:
        return cls(learner.fit(data.X, np.asarray(data.y), rng).members, learner.priors, learner)

    def refit(self, X: Array, y: Array, rng: np.random.Generator) -> FittedRetrieval:
        return attrs.evolve(self.learner, members=1).fit(X, y, rng)


def _perceptron() -> Any:
    for plugin in sc.plugins("models"):
        if plugin.name == "mlp":
            return plugin.load()
    raise sc.PluginError("The retrieval network needs the mlp model: pip install ./plugins/models")
