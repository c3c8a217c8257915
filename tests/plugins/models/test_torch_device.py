"""Scoring where a torch module is. torch's CPU and meta devices stand in for a GPU."""

import attrs
import numpy as np
import pytest
import spectracage as sc
from spectracage.engine import Rows
from spectracage.testing import simulated

torch = pytest.importorskip("torch")
from spectracage_models._torch import constants, device  # noqa: E402
from torch.overrides import TorchFunctionMode  # noqa: E402

pytestmark = pytest.mark.slow
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def network(data):
    torch.manual_seed(0)
    layers = torch.nn.Linear(data.X.shape[1], 16), torch.nn.Tanh(), torch.nn.Linear(16, 2)
    module, X, y = torch.nn.Sequential(*layers).double(), torch.tensor(data.X), torch.tensor(data.y)
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(100):
        optimiser.zero_grad()
        (module(X) - y).square().mean().backward()
        optimiser.step()
    return module


def fitted(indicators="standard", **settings):
    data = simulated(rows=300)
    module = network(data[:200])
    return module, sc.Runner(module, indicators, **settings).fit(data[:200], data[200:])


def new_rows():
    X = simulated(rows=360).X[300:].copy()
    X[3, 7] += 3
    X[4] = X[4].mean()
    X[5, 2] = np.nan
    return X


class Traffic(TorchFunctionMode):
    """The shapes of what is made into tensors, and of what is fetched from them."""

    def __init__(self):
        self.sent, self.fetched = [], []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func.__name__ in ("tensor", "new_tensor", "asarray") and type(args[-1]) is np.ndarray:
            self.sent.append(args[-1].shape)
        if func.__name__ in ("numpy", "__array__", "item", "__bool__", "tolist"):
            self.fetched.append(tuple(args[0].shape))
        return func(*args, **(kwargs or {}))


@pytest.mark.filterwarnings("error:The indicators run on the CPU")
@pytest.mark.parametrize("where", DEVICES)
@pytest.mark.parametrize(
    "indicators", ["standard", "fast", ["ood-iforest", "applicability.forest", "standard"]], ids=str
)
def test_verdicts_are_those_of_the_host(indicators, where, monkeypatch):
    (module, cage), X = fitted(indicators), new_rows()
    expected = cage.assess(X)
    monkeypatch.setattr(device, "SCORING_DEVICES", {where})
    module.to(where)
    verdict = cage.assess(X)
    assert not expected.accepted[3:6].any()
    assert verdict.reasons == expected.reasons
    assert [*verdict.details] == [*expected.details]
    ours, theirs = verdict.columns(), expected.columns()
    assert [*ours] == [*theirs]
    for name, column in theirs.items():
        if np.asarray(column).dtype.kind == "f":
            np.testing.assert_allclose(ours[name], column, rtol=1e-6, atol=1e-9, err_msg=name)
        else:
            np.testing.assert_array_equal(ours[name], column, err_msg=name)


def test_rows_go_up_once_and_only_readings_come_back(monkeypatch):
    _, cage = fitted()
    X = simulated(rows=360).X[300:]
    X = X[[not found for found in cage.assess(X).findings]][:37]
    monkeypatch.setattr(device, "SCORING_DEVICES", {"cpu"})
    with Traffic() as first:
        cage.assess(X)
    with Traffic() as again:
        cage.assess(X)
    assert [shape for shape in again.sent if shape[:1] == (37,)] == [X.shape]
    assert max(np.prod(shape) for shape in again.fetched) < 37 * 16  # the hidden layer's size
    assert sum(map(np.prod, again.sent)) < sum(map(np.prod, first.sent)) / 2


def test_scoring_neither_reads_values_nor_mixes_devices(tmp_path):
    """A meta tensor has no values, and cannot be combined with one on the CPU."""
    module, cage = fitted()
    cage.save(tmp_path / "a.cage")  # without the rows, whose ids are looked up on the host
    scorer = sc.Cage.load(tmp_path / "a.cage", module).parts.scorer
    module.to("meta")
    X = torch.empty((9, 24), dtype=torch.float64, device="meta")
    with constants.Constants(X.device):
        readings = scorer.score(Rows(scorer.guarded, X, projections=scorer.projections))
    assert readings.raw.is_meta
    assert readings.raw.shape == (9, len(cage.indicators))
    assert {"adversarial", "influence", "diagnosis"} <= {*cage.indicators}


@pytest.mark.filterwarnings("error:The indicators run on the CPU")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_modules_own_arrays_and_precision_are_left_to_it(dtype, monkeypatch):
    class Scaled(torch.nn.Sequential):
        gain = np.ones(24, np.float32)

        def forward(self, x):
            gain = torch.asarray(self.gain, device=x.device, copy=True)
            gain *= torch.asarray([2.0], device=x.device)
            return super().forward(x * (gain / 2).to(x.dtype))

    data = simulated(rows=300)
    module = Scaled(*network(data[:200])).to(dtype)
    cage = sc.Runner(module, ["adversarial", "applicability.q"]).fit(data[:200], data[200:])
    expected = cage.assess(data.X[:40])
    monkeypatch.setattr(device, "SCORING_DEVICES", {"cpu"})
    for verdict in (cage.assess(data.X[:40]), cage.assess(data.X[:40])):
        np.testing.assert_array_equal(verdict.prediction, expected.prediction)
        np.testing.assert_allclose(verdict.risk, expected.risk, atol=1e-6)


def test_an_indicator_that_fails_on_tensors_is_named_and_the_host_answers(monkeypatch):
    @attrs.frozen
    class Lapse(sc.Indicator):
        portable = True

        def fit(self, context):
            return {}

        def risk(self, state, batch):
            return batch.X.copy()[:, 0]

    _, cage = fitted([Lapse()])
    expected = cage.assess(new_rows())
    monkeypatch.setattr(device, "SCORING_DEVICES", {"cpu"})
    with pytest.warns(sc.SpectracageWarning, match="they fail on cpu. The indicator lapse failed"):
        np.testing.assert_array_equal(cage.assess(new_rows()).risk, expected.risk)
