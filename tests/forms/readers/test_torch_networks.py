import copy
import pickle

import pytest
from sklearn.pipeline import make_pipeline

import cfsolve
from cfsolve import CfsolveError, Network, UnsupportedModelError
from tests.cases import ENCODINGS, Case, encoder, mixed_data, numeric_data
from tests.forms.readers.checks import middling
from tests.oracle import Probability, assert_matches

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional
DATA = numeric_data(0)
ROWS = torch.tensor(DATA.to_numpy(), dtype=torch.float32)


def layers(outputs=1, *ending, width=4, rows=ROWS):
    """A module in training mode, whose running statistics centre its outputs."""
    torch.manual_seed(0)
    module = nn.Sequential(
        *(nn.BatchNorm1d(width, momentum=1), nn.Linear(width, 8), nn.LeakyReLU(0.1, inplace=True), nn.Dropout(0.1)),
        *(nn.Linear(8, 5, bias=False), nn.BatchNorm1d(5, momentum=1), nn.ReLU(), nn.Linear(5, outputs)),
        *(nn.BatchNorm1d(outputs, momentum=1, affine=False), *ending),
    )
    module(rows)
    return module


class Custom(nn.Module):
    def __init__(self, middle=functional.relu):
        super().__init__()
        torch.manual_seed(1)
        self.last, self.first, self.middle, self.temperature = nn.Linear(6, 1), nn.Linear(4, 6), middle, 0.5
        self.register_buffer("mean", ROWS.mean(0))
        self.last.bias.data -= self(ROWS).median().data * self.temperature

    def forward(self, x):
        x = self.middle(self.first((x.view(x.size(0), -1) - self.mean) / 2))
        return self.last(functional.dropout(x, 0.01, self.training))[:, 0] / self.temperature


@pytest.mark.parametrize(
    ("module", "classes"),
    [
        (layers(), 2),
        (layers(1, nn.Sigmoid()).double(), 2),
        (layers(3, nn.LogSoftmax(1)), 3),
        (layers(2, nn.Softmax(1)), 2),
        (Custom(), 2),
    ],
)
def test_a_classifier_equals_brute_force_and_is_left_as_it_was(module, classes):
    before = copy.deepcopy(module.state_dict())
    case = Case(Network(module, range(classes)), DATA)
    case.check_denied(1, caps=(2, None))
    case.check_denied(Probability(0, at_least=0.55) if classes == 2 else None, caps=[2])
    assert all(each.training for each in module.modules())
    assert all(torch.equal(value, before[name]) for name, value in module.state_dict().items())


def test_a_regressor_behind_a_pipeline_equals_brute_force():
    data = mixed_data(0).drop(columns=["degree", "years"])
    steps = encoder(data, *ENCODINGS["onehot"]).fit(data)
    rows = torch.tensor(steps.transform(data), dtype=torch.float32)
    model = make_pipeline(steps, Network(layers(width=rows.shape[1], rows=rows)))
    Case(model, data).check_denied(middling(model.predict(data)), caps=[2])


@pytest.mark.filterwarnings("ignore")
def test_what_the_exporter_writes_equals_brute_force(tmp_path):
    torch.onnx.export(layers(1, nn.Flatten(0), nn.Sigmoid()).eval(), (ROWS[:32],), tmp_path / "a.onnx", dynamo=False)
    Case(Network(tmp_path / "a.onnx", [0, 1]), DATA).check_denied(1, caps=[2])


@pytest.mark.parametrize(
    ("middle", "name"),
    [
        (torch.tanh, "function tanh"),
        (nn.GELU(), "function gelu"),
        (lambda x: x + x.relu(), "function add on a value from an earlier layer"),
        (lambda x: x.relu() if x.max() < 1e9 else x, "function max"),
        (lambda x: x.relu() if len(x) > 1 else x, "treats some rows differently"),
        (lambda x: functional.dropout(x, 0.01), "dropout that stays on"),
        (lambda x: torch.from_numpy(x.detach().numpy().clip(0)), "function numpy"),
    ],
)
def test_anything_else_is_refused_by_name(middle, name):
    with pytest.raises(UnsupportedModelError, match=name):
        cfsolve.Explainer(Network(Custom(middle), [0, 1]), DATA).explain(DATA.head(1), backend="exact")


def test_another_activation_is_searched():
    Case(Network(Custom(torch.tanh), [0, 1]), DATA).check_denied(1, caps=[2], routes=["auto"])


@pytest.mark.parametrize(
    "change",
    [
        lambda module: module.last.weight.data.neg_(),
        lambda module: setattr(module, "temperature", -1.0),
        lambda module: module.last.register_forward_hook(lambda _, __, output: -output),
    ],
)
def test_a_later_change_is_followed_and_makes_a_record_stale(change, tmp_path):
    module = Custom()
    case = Case(Network(module, [0, 1]), DATA)
    before = case.model.predict(DATA)
    case.explainer.explain_many(DATA.head(2), k=2).save(tmp_path / "record.jsonl")
    assert cfsolve.verify(tmp_path / "record.jsonl", pickle.loads(pickle.dumps(case.model)))
    change(module)
    assert (case.model.predict(DATA) != before).any()
    [row] = case.denied(1, 1)
    assert_matches(case.explainer.explain(row, 1, k=2, backend="exact"), case.oracle.solve(row, 1, 2))
    assert not cfsolve.verify(tmp_path / "record.jsonl", case.model)


def test_a_bare_module_is_refused_with_the_remedy():
    with pytest.raises(CfsolveError, match=r"cfsolve\.Network\(module\)"):
        cfsolve.Explainer(layers(), DATA)
