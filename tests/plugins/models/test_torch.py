import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spectracage as sc
import spectracage_models
from numpy.testing import assert_allclose, assert_array_equal

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def network():
    return nn.Sequential(
        *(nn.Linear(12, 9), nn.BatchNorm1d(9), nn.ReLU(), nn.Dropout(0.3)),
        *(nn.Linear(9, 7), nn.ReLU(inplace=True), nn.Dropout(0.3), nn.Linear(7, 2)),
    )


class Finished(nn.Module):
    """Its layers are declared in another order than they run in."""

    def __init__(self, finish):
        super().__init__()
        self.last, self.first, self.finish = nn.Linear(5, 2), nn.Linear(12, 5), finish
        self.shift = torch.tensor([3.0, 400.0])

    def forward(self, x):
        return self.finish(self, self.last(torch.tanh(self.first(x))), x)


def destandardise(module, output, x):
    return output * torch.tensor([0.01, -20]) + module.shift


def train(X, y, rng):
    module = Finished(destandardise)
    module.shift = torch.tensor(y.mean(axis=0), dtype=torch.float32)
    return module


def own_output(module, X):
    dtype = next(module.parameters()).dtype
    return copy.deepcopy(module).eval()(torch.tensor(X, dtype=dtype)).detach().double().numpy()


def test_modes_buffers_and_hooks_are_left_as_they_were_by_many_threads(X):
    module = network()
    module[3].eval()
    modes, state = [m.training for m in module.modules()], copy.deepcopy(module.state_dict())
    model = sc.as_model(module)
    calls = [model.predict, model.activations, lambda X: model.sample(X, 2, 0)]
    expected = [call(X) for call in calls]
    with ThreadPoolExecutor(4) as pool:
        for index, result in enumerate(pool.map(lambda call: call(X), calls * 30)):
            assert_array_equal(result, expected[index % 3])
    with pytest.raises(sc.ModelError, match=r"fails on a batch of shape \(80, 5\)"):
        model.activations(X[:, :5])
    assert_array_equal(expected[0], own_output(module, X))
    assert [m.training for m in module.modules()] == modes
    assert all(torch.equal(value, state[name]) for name, value in module.state_dict().items())
    assert not any(m._forward_hooks for m in module.modules())


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_the_module_runs_in_its_own_dtype(X, dtype):
    module = network().to(dtype)
    model = sc.as_model(module)
    assert_array_equal(model.predict(X), own_output(module, X))
    assert model.capabilities == {"head", "activations", "dropout", "weights"}


def test_the_batch_follows_the_module_to_its_device(X):
    class Reporter(nn.Linear):
        def forward(self, x):
            return torch.full((len(x),), float(super().forward(x).is_meta and x.is_meta))

    module = Reporter(12, 1)
    model = sc.as_model(module)
    assert not model.predict(X).any()
    module.to("meta")
    assert model.predict(X).all()


def test_a_module_that_works_in_place_gets_a_copy(X):
    X -= 1
    original = X.copy()
    sc.as_model(nn.Sequential(nn.ReLU(inplace=True), nn.Linear(12, 1)).double()).predict(X)
    assert_array_equal(X, original)


@pytest.mark.parametrize("finish", [lambda m, output, x: output, destandardise])
def test_the_head_includes_a_final_scaling(X, finish):
    model = sc.as_model(Finished(finish))
    assert_allclose(model.head.predict(model.head_features(X)), model.predict(X), 1e-5, 1e-6)
    assert_allclose(model.activations(X), own_output(model.module.first, X))


@pytest.mark.parametrize(
    "finish",
    [
        lambda m, output, x: (output + 50).relu(),
        lambda m, output, x: output.clamp(-100, 100),
        lambda m, output, x: output.exp(),
        lambda m, output, x: output + x[:, :2],
        lambda m, output, x: output * x[:, :1],
        lambda m, output, x: output.flip(1),
        lambda m, output, x: output[:, 0],
    ],
)
def test_no_head_is_claimed_where_the_output_is_not_linear_in_it(finish):
    assert sc.as_model(Finished(finish)).capabilities == {"activations", "weights"}


def test_the_hidden_layer_is_found_or_chosen(X):
    module = network()
    assert_array_equal(sc.as_model(module).activations(X), own_output(module[:5], X))
    for choice in ("1", module[1]):
        model = spectracage_models.from_torch(module, hidden=choice)
        assert_array_equal(model.activations(X), own_output(module[:2], X))
    with pytest.raises(sc.ConfigError, match="no layer 'encoder'"):
        spectracage_models.from_torch(module, hidden="encoder")


def test_a_convolutional_network_shows_its_layers_once_it_has_seen_data(X):
    module = nn.Sequential(nn.Conv1d(1, 3, 5), nn.Dropout1d(), nn.Flatten(), nn.Linear(24, 2))
    model = sc.as_model(module)
    assert model.capabilities == {"weights"}
    assert "head" in model.for_features(12, None).capabilities
    assert_array_equal(model.predict(X), own_output(module, X[:, None]))
    assert model.capabilities == {"head", "activations", "dropout", "weights"}
    assert len(np.unique(model.sample(X[:1], 200, 0)[:, 0, 0])) == 2**3


def test_dropout_is_torchs_own_whatever_the_batch(X):
    module = network().eval()
    model, many = sc.as_model(module), np.tile(X, (30, 1))
    assert_allclose(model.sample(many, 3, 7)[:, -1:], model.sample(X[-1:], 3, 7), atol=1e-6)
    ours = model.sample(X[:1], 1000, 0)[:, 0]
    module[3].train(), module[6].train()
    theirs = module(torch.tensor(X[:1]).float().repeat(20_000, 1)).detach().numpy()
    assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.15)
    assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=0.15 * theirs.std(axis=0).max())


def test_refits_are_seeded_and_rebuilt_from_their_weights(X, y):
    module = Finished(destandardise)
    model = spectracage_models.from_torch(module, refit=train)
    generator, before = torch.get_rng_state(), model.predict(X)
    first, again, other = (model.refit(X, y, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert torch.equal(generator, torch.get_rng_state())
    assert_array_equal(first.predict(X), again.predict(X))
    assert not np.allclose(first.predict(X), other.predict(X))
    assert_array_equal(model.with_weights(first.weights()).predict(X), first.predict(X))
    assert_array_equal(model.predict(X), before)
    with pytest.raises(sc.ModelError, match="another design"):
        sc.as_model(network()).with_weights(first.weights())
    with pytest.raises(sc.ModelError, match="returned the original"):
        spectracage_models.from_torch(module, refit=lambda *_: module).refit(
            X, y, np.random.default_rng()
        )


def test_an_untrained_module_is_caged_saved_and_loaded(data, tmp_path):
    untrained = spectracage_models.from_torch(Finished(destandardise), refit=train, trained=False)
    cage = sc.Runner(untrained, ["ensemble", "influence", "apm"]).fit(data)
    with pytest.warns(sc.SpectracageWarning, match="cannot be saved in the file"):
        cage.save(tmp_path / "net.cage")
    loaded = sc.Cage.load(tmp_path / "net.cage", model=cage.model.module)
    assert_allclose(loaded.assess(data.X).risk, cage.assess(data.X).risk)


def test_pickles(X):
    model = sc.as_model(network())
    expected = model.head_features(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).head_features(X), expected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_torchscript_predicts(X):
    module = network()
    model = sc.as_model(torch.jit.script(module))
    assert_allclose(model.predict(X), own_output(module, X), atol=1e-6)
    assert model.capabilities == {"weights"}
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_several_outputs_are_refused(X):
    with pytest.raises(sc.ModelError, match="got tuple"):
        sc.as_model(Finished(lambda m, output, x: (output, x))).predict(X)


def test_tensors_with_gradients_go_in_and_come_out_of_a_function(spectra):
    layer, data = torch.nn.Linear(24, 2).double(), spectra()
    runner = sc.Runner(lambda X: layer(torch.from_numpy(X)), ["applicability.q"])
    X = torch.tensor(data.X, requires_grad=True)
    verdict = runner.fit(data, spectra(seed=1)).assess(X)
    np.testing.assert_allclose(verdict.prediction, layer(X).detach())


class NeedsChannels(torch.nn.Module):
    def forward(self, x):
        assert x.ndim == 3


@pytest.mark.parametrize(
    ("module", "words"),
    [(torch.nn.Bilinear(12, 2, 1), "with one tensor"), (NeedsChannels(), "input_shape")],
)
def test_a_module_that_wants_other_input_is_named(X, module, words):
    with pytest.raises(sc.ModelError, match=words):
        sc.as_model(module).predict(X)
