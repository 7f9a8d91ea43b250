"""`to_torch`, through `torch.export` and ONNX, on a network's logits for real digits."""

from functools import cache

import numpy as np
import onnxruntime
import pytest
import torch
from scipy.special import softmax

import calibrant
from calibrant.deploy.torch_form import FORMULAS
from calibrant.errors import InputError
from calibrant.registry import create
from tests.helpers import CHECKOUT, digit_logits

ANY_ROWS = ({0: torch.export.Dim("rows")},)
pytestmark = pytest.mark.filterwarnings("ignore:The fit ran towards")


@cache
def fitted(method, classes):
    """With new logits, some far larger than any that it saw, and some with a class ruled out."""
    z, y = digit_logits(classes)
    new = np.r_[z[900:], 5 * z[900:950], np.zeros((1, classes))]
    new[:9, 0] = -np.inf
    return create("calibrator", method).fit(z[:900], y[:900]), new


@pytest.mark.parametrize("classes", [2, 10])
@pytest.mark.parametrize("method", FORMULAS)
def test_the_module_is_the_calibrator(method, classes):
    fit, z = fitted(method, classes)
    found = calibrant.to_torch(fit)(torch.tensor(z))
    np.testing.assert_allclose(found, fit.predict_log_proba(z), rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize(
    "method", ["ets", "sms", "dirichlet", "quadratic", "beta", "spline", "gpcal"]
)
def test_onnxruntime_gives_our_output(method, tmp_path):
    fit, z = fitted(method, 10)
    z = z.astype(np.float32)
    exported = torch.export.export(
        calibrant.to_torch(fit), (torch.tensor(z[:5]),), dynamic_shapes=ANY_ROWS
    )
    torch.onnx.export(exported, f=tmp_path / "model.onnx", verbose=False)
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"logits": z})
    np.testing.assert_allclose(found, fit.predict_log_proba(z), rtol=1e-7, atol=1e-5)


def test_it_takes_logits_whatever_the_calibrator_was_fitted_to():
    z, y = digit_logits(2)
    fit = create("calibrator", "vs").fit(softmax(z, axis=1), y)
    expected, module = fit.predict_log_proba(softmax(z, axis=1)), calibrant.to_torch(fit)
    for logits in (z + 3, z[:, 1], z[:, 1:]):
        np.testing.assert_allclose(module(torch.tensor(logits)), expected, atol=1e-8)


def test_single_precision_is_close_and_has_gradients():
    fit, z = fitted("gpcal", 10)
    logits = torch.tensor(z[9:], dtype=torch.float32, requires_grad=True)
    found = calibrant.to_torch(fit).float()(logits)
    np.testing.assert_allclose(found.detach().exp(), fit.predict_proba(z[9:]), atol=1e-3)
    assert torch.autograd.grad(found[:, 0].sum(), logits)[0].isfinite().all()


def test_a_released_gpcal_has_a_torch_form():
    fit = calibrant.load(CHECKOUT / "tests/formats/calibrators-1/gpcal-tuned.safetensors")
    z = 3 * np.random.default_rng(0).normal(size=(20, fit.n_classes_))
    np.testing.assert_allclose(calibrant.to_torch(fit)(torch.tensor(z)), fit.predict_log_proba(z))


def test_a_method_without_one_is_refused():
    with pytest.raises(InputError, match="isotonic has no torch form"):
        calibrant.to_torch(fitted("isotonic", 2)[0])


def test_probabilities_never_pass_for_logits(tmp_path):
    z, y = digit_logits()
    p, of_logits = softmax(z, axis=1).astype(np.float32), create("calibrator", "ts").fit(z, y)
    with pytest.raises(InputError, match="these are probabilities"):
        calibrant.to_torch(of_logits)(torch.tensor(p))
    fit, path = create("calibrator", "svs").fit(p, y), tmp_path / "model.onnx"
    options = {"dynamic_shapes": ANY_ROWS, "external_data": False, "verbose": False}
    torch.onnx.export(calibrant.to_torch(fit), (torch.tensor(p[:5]),), path, **options)
    assert list(tmp_path.iterdir()) == [path]
    for scores in (p, z.astype(np.float32)):
        (found,) = onnxruntime.InferenceSession(path).run(None, {"logits": scores})
        np.testing.assert_allclose(np.exp(found), fit.predict_proba(scores), atol=1e-5)
