"""`calibrant check`: its output, a fault for each clause, the built-in methods and the examples."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.linear_model import LogisticRegression
from torchvision.ops import sigmoid_focal_loss

from calibrant.contracts import contract_for
from calibrant.datasets import raw_files
from calibrant.datasets.inventory import FILES
from calibrant.registry import KINDS
from calibrant.registry.catalogue import Catalogue
from tests.helpers import CHECKOUT, overconfident

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

BUILT_IN = Catalogue()
EXAMPLES = sorted((CHECKOUT / "examples").glob("*.py"))

# Sound methods, of which each fault below replaces one part.
SOUND = """
from dataclasses import replace
import numpy as np
import torch
from scipy.special import softmax
from torch import nn
from torch.nn.functional import cross_entropy as ce, dropout
from calibrant import register
from calibrant.calibrators import Calibrator
from calibrant.data import Table
from calibrant.errors import NumericalFailure
from calibrant.gp import Flow
from calibrant.metrics import GaussianMixture
from calibrant.recalibrators import Recalibrator
from calibrant.training import Loss

noise = np.random.default_rng(0).random
TABLE = Table(np.eye(20), np.arange(20.0), sources=(__file__,))

def fail():
    raise NumericalFailure("no")

class calibrator(Calibrator):
    def learn(self, rows, train): self.t_ = 2.0
    def recalibrate(self, z): return z / self.t_

class recalibrator(Recalibrator):
    def recalibrate(self, given, levels): return given.quantiles(levels)

class loss(Loss):
    def forward(self, network, batch): return self.of(network(batch[0]), batch[1])
    def of(self, z, y): return ce(z, y)

class backbone(nn.Module):
    def __init__(self, channels, classes):
        super().__init__()
        self.head = self.layer(channels, classes)
    def layer(self, channels, classes): return nn.Linear(channels, classes)
    def forward(self, x): return self.of(x.mean((2, 3)))
    def of(self, h): return self.head(h)

class flow(Flow):
    def __init__(self):
        super().__init__()
        self.a = nn.Parameter(torch.tensor(1.0))
    def forward(self, f): return f + self.a

class gp:
    def fit(self, X, y): self.m = y.mean()
    def means(self, X): return self.m + X[:, :1]
    def predict_distribution(self, X): return GaussianMixture(1, self.means(X), 1)
"""

# By the clause's name: the body of a subclass or of a function, and what must be said of it.
# A class that has nothing of its parent's begins with "!".
FAULTS = {
    "shift": [
        ("changes_images", "return lambda x: x / 255", "BROKEN.*severity 1, it gave torch.float32"),
        ("changes_images", "return lambda x: x + (severity < 3)", "BROKEN.*severity 3.*unchanged"),
        ("repeats", "return lambda x: x + int(1 + 200 * noise())", "BROKEN.*same seed"),
    ],
    "recalibrator": [
        ("loads", "def __init__(self, *, width): ...", "BROKEN.*width"),
        (
            "gives_quantiles",
            "def recalibrate(self, given, levels): return -given.quantiles(levels)",
            "BROKEN.*some fall",
        ),
        ("survives_saving", "def learn(self, *_): self.f_ = abs", "BROKEN.*cannot be saved"),
    ],
    "calibrator": [
        ("loads", "def __init__(self, *, width): ...", "BROKEN.*width"),
        ("is_a_calibrator", "!pass", "BROKEN.*not a Calibrator"),
        ("gives_probabilities", "def predict_proba(self, z): return 0 * z + 1", "BROKEN.*sum to"),
        ("gives_logits", "def recalibrate(self, z): return softmax(z, 1)", "BROKEN.*probabilities"),
        ("repeats", "def learn(self, *_): self.t_ = 1 + noise()", "BROKEN.*second fit"),
        ("repeats", "def learn(self, *_): self.t_ = getattr(self, 't_', 1) + 1", "BROKEN.*second"),
        (
            "leaves_inputs",
            "def fit(self, z, y): z /= 2; return super().fit(z, y)",
            "BROKEN.*caller's logits",
        ),
        ("is_row_wise", "def recalibrate(self, z): return z / z.std()", "BROKEN.*other rows"),
        ("takes_two_classes", "def recalibrate(self, z): return z - z[:, [3]]", "BROKEN.*Index"),
        (
            "takes_options",
            "def learn(self, *_): self.t_ = {'tuned': 2}[self.recipe]",
            "BROKEN.*KeyError: 'thesis'",
        ),
        (
            "takes_awkward_rows",
            "def learn(self, rows, _): self.t_ = 1 / float(rows.logits.std())",
            "BROKEN.*constant logits, ZeroDivisionError",
        ),
        (
            "takes_awkward_rows",
            "def learn(self, rows, _): self.t_ = 2 if len(rows.labels) > 2 else fail()",
            "note.*NumericalFailure for two rows",
        ),
        (
            "is_saved",
            "def learn(self, *_): self.t = 2\ndef recalibrate(self, z): return z / self.t",
            "BROKEN.*no attribute 't'",
        ),
        ("is_saved", "def __init__(self, *, width=1): ...", "BROKEN.*not be saved: width"),
    ],
    "loss": [
        ("loads", "def __init__(self, gamma): ...", "BROKEN.*gamma"),
        ("is_a_loss", "!pass", "BROKEN.*not a Loss"),
        ("gives_a_scalar", "def of(self, z, y): return z[:, 0]", r"BROKEN.*shape \(16,\)"),
        ("has_a_gradient", "def of(self, z, y): return 0 * ce(z, y)", "BROKEN.*is zero"),
        (
            "takes_extremes",
            "def of(self, z, y): return ce(z, y).sqrt()",
            "BROKEN.*certain and always right, the gradient holds NaN",
        ),
        (
            "takes_extremes",
            "def of(self, z, y): return ce(z, y) / (z.argmax(1) == y).sum()",
            "BROKEN.*always wrong, the loss is inf",
        ),
        ("takes_small_batches", "def of(self, z, y): return z.topk(3)[0].sum()", "BROKEN.*range"),
        ("repeats", "def of(self, z, y): return noise() * ce(z, y)", "BROKEN.*second try"),
        ("leaves_batches", "def of(self, z, y): return ce(z, y.zero_())", "BROKEN.*labels changed"),
        (
            "trains",
            "def of(self, z, y): self.z = z * getattr(self, 'z', z); return ce(self.z, y)",
            "BROKEN.*a second time",
        ),
        ("trains", "def of(self, z, y): return -ce(z, y)", "note.*accuracy of 0%"),
    ],
    "backbone": [
        ("loads", "def __init__(self, classes): ...", "BROKEN.*`channels` and `classes`"),
        ("takes_colour", "def of(self, h): return h", r"BROKEN.*gave \(2, 3\)"),
        ("takes_grey", "def layer(self, _, k): return nn.Linear(3, k)", "BROKEN.*multiplied"),
        (
            "takes_larger",
            "def forward(self, x): return self.of(nn.AvgPool2d(28)(x).flatten(1))",
            "note.*multiplied",
        ),
        ("gives_logits", "def of(self, h): return self.head(h).softmax(1)", "BROKEN.*probabilit"),
        ("is_deterministic", "def of(self, h): return dropout(self.head(h))", "BROKEN.*second"),
        ("is_row_wise", "def of(self, h): return self.head(h - h.mean(0))", "BROKEN.*alone"),
        (
            "leaves_images",
            "def forward(self, x): return super().forward(x.mul_(2))",
            "BROKEN.*images changed",
        ),
        (
            "repeats",
            "def of(self, h): return vars(self).setdefault('k', noise()) * self.head(h)",
            "BROKEN.*second network",
        ),
        (
            "is_restored",
            "def layer(self, c, k): return nn.Linear(c, k).forward",
            "BROKEN.*restored network",
        ),
        ("has_a_gradient", "def of(self, h): return self.head(h).round()", "BROKEN.*is zero"),
        ("drops_out", "pass", "note.*no setting"),
        (
            "drops_out",
            "def __init__(self, channels, classes, dropout=0): super().__init__(channels, classes)",
            "BROKEN.*no dropout module",
        ),
    ],
    "flow": [
        ("loads", "def __init__(self, steps): ...", "BROKEN.*steps"),
        ("is_a_flow", "!pass", "BROKEN.*not a Flow"),
        ("is_finite", "def forward(self, f): return f.log()", "BROKEN.*nan at f = -5.9"),
        ("is_finite", "def forward(self, f): return f.float()", "BROKEN.*float32"),
        ("leaves_input", "def forward(self, f): return f.add_(1)", "BROKEN.*input changed"),
        ("is_element_wise", "def forward(self, f): return f - f.mean()", "BROKEN.*alone"),
        ("is_differentiable", "def forward(self, f): return f.abs().sqrt()", "BROKEN.*at f = 0"),
        ("is_differentiable", "def forward(self, f): return f * f.detach()", "BROKEN.*autograd"),
        (
            "repeats",
            "def forward(self, f): return f + vars(self).setdefault('c', noise())",
            "BROKEN.*second flow",
        ),
        (
            "is_fitted",
            "def forward(self, f): return f + torch.zeros(6)[: f.shape[1]]",
            "BROKEN.*affine.*size",
        ),
        ("depends_on_inputs", "pass", "note.*is empty"),
        ("depends_on_inputs", "input_dependent = ('b',)", "BROKEN.*no attribute `b`"),
        ("is_invertible", "def forward(self, f): return self.a * f", "note.*does not increase"),
    ],
    "gp": [
        ("loads", "def __init__(self, rank): ...", "BROKEN.*rank"),
        ("predicts", "def predict_distribution(self, X): return X", "BROKEN.*GaussianMixture"),
        ("keeps_units", "def fit(self, X, y): self.m = 0", "note.*near 100"),
        ("repeats", "def fit(self, X, y): self.m = noise()", "BROKEN.*second fit"),
        ("leaves_inputs", "def fit(self, X, y): self.m = 0; y -= 1", "BROKEN.*caller's targets"),
        ("is_row_wise", "def means(self, X): return (X - X.mean(0))[:, :1]", "BROKEN.*alone"),
        (
            "takes_awkward_tables",
            "def fit(self, X, y): self.m = np.linalg.inv(X.T @ X).sum()",
            "BROKEN.*constant column, LinAlgError",
        ),
        ("classifies", "pass", "note.*regression alone"),
        ("classifies", "def as_classifier(self, n_classes): return self", "BROKEN.*Categorical"),
        ("is_saved", "pass", "note.*cannot be saved"),
    ],
    "metric": [
        ("gives_a_number", "return p.mean - y", r"BROKEN.*shape \(50,\)"),
        ("gives_a_number", "return p.scales.mean()", "BROKEN.*with a Warped, AttributeError"),
        ("repeats", "return noise()", "BROKEN.*second call"),
        ("leaves_arguments", "y.sort(); return 0", "BROKEN.*changed them"),
        ("takes_extremes", "return y.std(ddof=1)", "BROKEN.*one row.*NaN"),
    ],
    "dataset": [
        ("matches_its_family", "return np.eye(3), np.ones(3)", "BROKEN.*tuple"),
        (
            "matches_its_family",
            "return Table(np.eye(2), np.arange(2), classes=('a', 'b'))",
            "BROKEN.*classification, registered as regression",
        ),
        (
            "declares_its_test_set",
            "return replace(TABLE, is_test=TABLE.targets > 15)",
            "BROKEN.*has `is_test`, and fixed_test=False",
        ),
        ("is_split", "return replace(TABLE, groups=np.zeros(20, int))", "BROKEN.*one group"),
        ("repeats", "return replace(TABLE, targets=noise(20))", "BROKEN.*second reading"),
        ("has_sources", "return replace(TABLE, sources=())", "note.*no sources"),
        ("has_sources", "return replace(TABLE, sources=('gone.csv',))", "BROKEN.*gone.csv"),
    ],
}
CASES = {
    f"{kind}_{fault[0]}_{number}": (kind, *fault)
    for kind, faults in FAULTS.items()
    for number, fault in enumerate(faults)
}


def definition(kind, name, body):
    parent = "" if body.startswith("!") else kind
    functions = {"metric": f"def {name}(p, y)", "dataset": f"def {name}()"}
    functions["shift"] = f"def {name}(severity=1)"
    return (
        f'@register("{kind}", "{name}", family="regression")\n'
        + functions.get(kind, f"class {name}({parent})")
        + ":"
        + f"\n{body.removeprefix('!')}".replace("\n", "\n    ")
    )


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    path = tmp_path_factory.mktemp("check") / "faults_of_every_clause.py"
    faults = [definition(kind, name, body) for name, (kind, _, body, _) in CASES.items()]
    path.write_text("\n".join([SOUND, *faults]))
    return Catalogue([path])


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setenv("CALIBRANT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(raw_files, "download", lambda url, *_: pytest.fail(f"it fetched {url}"))


def kinds_in(printed):
    return re.findall(r"(?m)^(\w+) \w+$", printed.out)


@pytest.mark.parametrize("name", CASES)
def test_a_fault_is_caught_by_its_clause(faulty, name):
    kind, clause, _, expected = CASES[name]
    contract = contract_for(faulty, faulty.find(kind, name))
    finding = next(f for f in contract.findings() if f.promise == getattr(contract, clause).promise)
    assert re.match(expected, f"{finding.verdict} {finding.details[0]}")


@pytest.mark.parametrize("kind", KINDS)
def test_every_clause_has_a_fault(kind):
    contract = contract_for(BUILT_IN, BUILT_IN.entries(kind)[0])
    below = {"metric": {"loads"}, "shift": {"loads"}, "dataset": {"loads", "is_at_hand"}}
    tested = {clause for clause, *_ in FAULTS[kind]} | below.get(kind, set())
    assert {clause.test.__name__ for clause in contract.clauses()} == tested


@pytest.mark.parametrize(
    "entry",
    [
        *(
            e
            for kind in ("recalibrator", "loss", "flow", "metric", "dataset", "shift")
            for e in BUILT_IN.entries(kind)
        ),
        *(BUILT_IN.find("gp", name) for name in ("svgp", "dgp2", "batgp", "vwgp")),
        *(BUILT_IN.find("backbone", name) for name in ("lenet5", "convnet8", "resnet20")),
    ],
    ids=lambda entry: f"{entry.kind}-{entry.name}",
)
def test_a_built_in_method_keeps_its_contract(entry):
    assert [f for f in contract_for(BUILT_IN, entry).findings() if f.verdict == "BROKEN"] == []


def test_the_manuals_methods_keep_their_contracts(run):
    page = (CHECKOUT / "docs/extending.md").read_text()
    source = "\n".join(re.findall(r"```python\n(.*?)```", page, re.S))
    Path("of_the_manual.py").write_text(source)
    assert kinds_in(run("check", "of_the_manual.py")) == list(KINDS)


def test_a_breach_shows_the_users_line_and_a_remedy(run, tmp_path):
    source = SOUND + definition("loss", "misspelt", "def of(self, z, y):\n    return z.maen()")
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/misspelt.py").write_text(source)
    (tmp_path / "folder/config.yaml").write_text("plugins: [misspelt.py]")
    printed = run("check", "--dir", "folder", status=1)
    assert printed.err == ""
    assert [line.strip() for line in printed.out.splitlines()[3:]] == [
        "BROKEN  it gives a finite scalar",
        "AttributeError: 'Tensor' object has no attribute 'maen'.",
        f"{tmp_path}/folder/misspelt.py, line {len(source.splitlines())}: return z.maen()",
        contract_for(BUILT_IN, BUILT_IN.find("loss", "baseline")).gives_a_scalar.remedy,
        "The remaining clauses were not tried.",
        "",
        "Held: 2. Broken: 1. Notes: 0.",
    ]


@pytest.mark.parametrize("line", ["import nothing_of_this_name", "raise SystemExit(0)"])
def test_a_file_that_cannot_be_imported_breaks_each_of_its_methods(run, line):
    methods = [definition(kind, "unread", "pass") for kind in ("metric", "dataset")]
    Path("unimportable.py").write_text("\n".join([line, *methods]))
    assert run("check", "unimportable.py", status=1).out.count(f"py, line 1: {line}") == 2


def test_a_data_set_is_read_in_the_studys_folder(run, tmp_path):
    body = "return Table(np.eye(20), np.loadtxt('y.txt'), sources=('y.txt',))"
    Path("relative.py").write_text(SOUND + definition("dataset", "relative", body))
    (tmp_path / "folder").mkdir()
    np.savetxt("folder/y.txt", np.arange(20))
    assert "Broken: 0. Notes: 0" in run("check", "relative.py", "--dir", "folder").out


def test_a_name_stands_for_every_kind_that_has_it(run):
    assert kinds_in(run("check", "brier", "brier")) == ["loss", "metric"]


@pytest.mark.parametrize("place", ["cache", "given"])
def test_a_missing_file_is_a_note_and_a_damaged_one_is_not_fetched_again(run, place):
    name, options = FILES["concrete"][0].name, ["--data-dir", "given"]
    for folder in ("cache", "given"):
        Path(folder).mkdir()
    assert f"no data folder has {name}" in run("check", "concrete", *options).out
    Path(place, name).write_text("<html>")
    assert "is not the expected file" in run("check", "concrete", *options, status=1).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no plug-in to check"),
        (["mixpu"], "Did you mean 'mixup'?"),
        (["gone.py"], "no file gone.py"),
        (["empty.py"], "registers nothing"),
        (["ts", "--dir", "gone"], "no folder gone"),
        (["ts", "--data-dir", "gone"], "no data folder gone"),
    ],
)
def test_bad_usage_is_refused(run, arguments, message):
    Path("empty.py").touch()
    printed = run("check", *arguments, status=2)
    assert message in printed.err
    assert printed.out == ""


def example(kind, name):
    return Catalogue(EXAMPLES).find(kind, name).load()


def test_the_examples_are_short_use_public_names_and_pass(run):
    for path in EXAMPLES:
        assert len(path.read_text().splitlines()) < 40
        for module, names in re.findall(r"from (calibrant\S*) import (.*)", path.read_text()):
            if module != "calibrant.settings":
                assert set(names.split(", ")) <= set(importlib.import_module(module).__all__)
    printed = run("check", *EXAMPLES)
    assert kinds_in(printed) == ["calibrator", "loss", "calibrator", "flow"]
    assert "Broken: 0. Notes: 0" in printed.out


def test_bcts_is_logistic_regression_for_two_classes_and_matches_the_shares_of_more():
    make, (z, y) = example("calibrator", "bcts"), overconfident(500, bias=1, classes=2)
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(np.diff(z), y).predict_proba(np.diff(z))
    np.testing.assert_allclose(make().fit(z, y).predict_proba(z), expected, atol=1e-5)
    z, y = overconfident(500, bias=1)
    shares = make().fit(1e3 * z, y).predict_proba(1e3 * z).mean(axis=0)
    np.testing.assert_allclose(shares, np.bincount(y) / 500, atol=1e-5)


@pytest.mark.parametrize("gamma", [0, 0.5, 3])
def test_the_focal_loss_is_torchvisions_for_two_classes(gamma):
    z, y = map(torch.tensor, overconfident(50, classes=2))
    loss = example("loss", "focal")(gamma=gamma)
    expected = sigmoid_focal_loss(z[:, 1] - z[:, 0], y.double(), -1, gamma, "mean")
    torch.testing.assert_close(loss(torch.nn.Identity(), (z, y)), expected)
    loss(lambda z: 1e4 * z, (z.requires_grad_(), y)).backward()
    assert z.grad.isfinite().all()


@pytest.mark.parametrize("rho", [-3.0, 0.0, 0.7])
def test_yeo_johnson_is_scipys(rho):
    flow, f = example("flow", "yeo_johnson")().double(), torch.arange(-5, 6).double()
    flow.rho.data.fill_(rho)
    expected = stats.yeojohnson(f.numpy(), 2 / (1 + np.exp(-rho)))
    np.testing.assert_allclose(flow(f).detach(), expected)
    assert flow.slope(f)[5].item() == pytest.approx(1)
