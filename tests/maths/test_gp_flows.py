import numpy as np
import pytest
import torch
from scipy import stats

from calibrant.gp.flows import Flow
from calibrant.gp.networks import Networks
from calibrant.gp.starts import start_at_identity, start_from_data, start_networks
from calibrant.gp.transform import chain
from calibrant.nn.tensors import seeded
from calibrant.registry.catalogue import Catalogue
from tests.maths.gp_helpers import shaken

NAMES = [entry.name for entry in Catalogue().entries("flow")]
F = torch.linspace(-3, 3, 14, dtype=torch.float64)[None]


def drawn(names, invertible=False):
    with seeded(1):
        return shaken(chain(names, invertible))


def sp(t):
    return np.logaddexp(0, t)


def box_cox(f, rho):
    power = 2 / (1 + np.exp(1.5 - 0.3 * rho)) + 0.05
    return (np.sign(f) * np.abs(f) ** power - 1) / power


def steps(shape):
    return lambda f, a, b, c, d: f + (a + sp(b) * shape((f[:, None] - c) / sp(d))).sum(1)


FORMULAS = {
    "affine": lambda f, c, d: d * f + c,
    "sinh_arcsinh": lambda f, a, b: np.sinh(b * np.arcsinh(f) - a),
    "arcsinh": lambda f, a, b, c, d: a + b * np.arcsinh((f - c) / d),
    "box_cox": box_cox,
    "softplus": sp,
    "tanh_steps": steps(np.tanh),
    "arcsinh_steps": steps(np.arcsinh),
    "box_cox_steps": lambda f, w, v, **rhos: (
        v.sum() + sp(w) @ [box_cox(f, rho) for rho in rhos.values()]
    ),
}


@torch.no_grad()
@pytest.mark.parametrize("name", FORMULAS)
def test_a_flow_follows_its_formula(name):
    (g,) = drawn([name]).chain
    values = {key: parameter.numpy() for key, parameter in g.named_parameters()}
    np.testing.assert_allclose(g(F)[0], FORMULAS[name](F[0].numpy(), **values))


def test_inverse_box_cox_undoes_box_cox_and_both_have_a_slope_at_zero():
    torch.testing.assert_close(chain(["box_cox", "inverse_box_cox"])(F), F)
    assert chain(["inverse_box_cox"], True).invert(torch.zeros(1).double())[1].isfinite()


@pytest.mark.parametrize("name", NAMES)
def test_a_flow_inverts_and_its_jacobian_matches_autograd(name):
    flow = drawn(["affine", name], invertible=True)
    y = flow(F)[0].detach()
    assert (y.diff() > 0).all()
    z, log_slope = flow.invert(y)
    torch.testing.assert_close(z, F[0])
    jacobian = torch.autograd.functional.jacobian(lambda y: flow.invert(y)[0], y)
    torch.testing.assert_close(log_slope.exp().diag(), jacobian)
    with torch.no_grad():
        rise = flow(F + 1e-6) - flow(F - 1e-6)
    torch.testing.assert_close(log_slope, -(rise[0] / 2e-6).log(), atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", ["sinh_arcsinh", "arcsinh", "box_cox"])
def test_bisection_has_the_gradients_of_the_closed_form(name):
    (g,) = drawn([name], invertible=True).chain
    inverses = g.inverse(F), Flow.inverse(g, F)
    losses = [(f.square() + g.slope(f).log()).sum() for f in inverses]
    torch.testing.assert_close(*(torch.autograd.grad(v, list(g.parameters())) for v in losses))


def test_planning_is_right_that_one_built_in_flow_can_depend_on_the_input():
    assert [name for name in NAMES if chain([name]).input_dependent] == ["sinh_arcsinh"]


def test_the_first_element_is_applied_first():
    flow = chain(["sinh_arcsinh", "affine"])
    flow.chain[0].a.data.fill_(0.5)
    flow.chain[1].d.data.fill_(3)
    assert flow(torch.zeros(1, 1).double()).item() == pytest.approx(3 * np.sinh(-0.5))


@pytest.mark.parametrize("adam_steps", [0, 300])
@pytest.mark.parametrize("name", ["tanh_steps", "inverse_box_cox_steps"])
def test_step_flows_are_brought_to_the_identity(name, adam_steps):
    flow, grid = drawn([name, "affine"] * 2), torch.linspace(-3, 4, 200).double()
    before = (flow(grid[None]) - grid).abs().mean()
    start_at_identity(flow, grid, adam_steps)
    assert (flow(grid[None]) - grid).abs().mean() < 0.1 < 0.5 < before


def test_a_start_from_data_finds_the_flow_that_made_them():
    z = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    y = torch.tensor(sp(2 * np.sinh(1.3 * np.arcsinh(z) - 0.4) + 1))
    flow = chain(["sinh_arcsinh", "affine", "softplus"], invertible=True)
    start_from_data(flow, y)
    np.testing.assert_allclose(flow.invert(y)[0].detach(), z, atol=0.02)


@pytest.mark.parametrize(("epochs", "tolerance"), [(0, 1e-12), (300, 0.1)])
def test_networks_start_at_the_scalars_that_they_replace(epochs, tolerance):
    flow = drawn(["sinh_arcsinh", "affine"] * 2)
    with seeded(0):
        x = torch.randn(F.shape[1], 2).double()
        flow.networks = Networks(4, [2, 25], "tanh", 0.5).double()
        before = (flow.eval()(F, x) - flow(F)).abs().mean()
        start_networks(flow.train(), x, epochs)
    assert (flow.eval()(F, x) - flow(F)).abs().mean() < tolerance < 0.5 < before
