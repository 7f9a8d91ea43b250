import copy
import inspect
import subprocess
import sys
from functools import cache

import pytest
import timm
import torch
import torchvision
from scipy.fft import dctn
from timm.layers import DropPath
from torch import nn

from calibrant.backbones.brief import Whitening
from calibrant.backbones.parts import MeanOfPlaces
from calibrant.errors import InputError
from calibrant.registry import timm_names
from calibrant.registry.catalogue import Catalogue

CATALOGUE = Catalogue()
ENTRIES = CATALOGUE.entries("backbone")
NAMES = [entry.name for entry in ENTRIES]
PRETRAINED = [entry.name for entry in ENTRIES if entry.weights]

# Millions of parameters, to the digits that each paper prints.
ON_CIFAR10 = {
    # He et al. 2016, "Deep residual learning for image recognition"
    "resnet20": "0.27",
    "resnet32": "0.46",
    "resnet56": "0.85",
    "resnet110": "1.7",
    # He et al. 2016, "Identity mappings in deep residual networks"
    "preactresnet164": "1.7",
    # Xie et al. 2017, "Aggregated residual transformations"
    "resnext29_8x64": "34.4",
    # Huang et al. 2017, "Densely connected convolutional networks"
    "densenet100": "0.8",
    # Zagoruyko and Komodakis 2016, "Wide residual networks", and their repository
    "wrn16_4": "2.7",
    "wrn16_8": "11.0",
    "wrn28_10": "36.5",
    "wrn40_2": "2.2",
    "wrn40_10": "55.8",
}
ON_IMAGENET = {
    "mobilenet_v1": "4.2",  # Howard et al. 2017, "MobileNets"
    "senet50": "28.1",  # Hu et al. 2018, "Squeeze-and-excitation networks"
    "dpn68": "12.6",  # the repository of Chen et al. 2017, "Dual path networks"
    "dpn92": "37.7",  # the same; the paper estimates 37.8
    "convnext_atto": "3.7",  # Woo et al. 2023, "ConvNeXt V2"
    "vit_tiny": "5.7",  # DeiT-Ti in Yuan et al. 2021, "Tokens-to-token ViT"
    "vit_small": "22.1",  # DeiT-S, likewise
}
# torchvision records an exact count with each set of its weights.
IN_TORCHVISION = {name: name for name in NAMES if name in torchvision.models.list_models()} | {
    **{f"vgg{depth}": f"vgg{depth}_bn" for depth in (11, 13, 16, 19)},
    "regnetx_008": "regnet_x_800mf",
    "regnety_004": "regnet_y_400mf",
    "regnety_016": "regnet_y_1_6gf",
    "swin_tiny": "swin_t",
}


@pytest.fixture(autouse=True)
def quick_meta_batch_norm(monkeypatch):
    """On the meta device torch spells batch norm out in Python, which is most of a pass's time."""
    real = nn.functional.batch_norm

    def batch_norm(x, mean, *arguments, **keywords):
        assert x.shape[1] == len(mean)
        return x if x.is_meta else real(x, mean, *arguments, **keywords)

    monkeypatch.setattr(nn.functional, "batch_norm", batch_norm)


def build(name, channels=3, classes=10, size=32, weights=None, **settings):
    function = CATALOGUE.find("backbone", name).load()
    supplied = {"architecture": name, "size": size, "weights": weights}
    taken = {k: v for k, v in supplied.items() if k in inspect.signature(function).parameters}
    torch.manual_seed(0)
    return function(channels=channels, classes=classes, **taken, **settings)


@cache
def outline(name, channels, classes, size, dropout):
    """The network without memory or arithmetic."""
    with torch.device("meta"):
        return build(name, channels, classes, size, dropout=dropout)


def grey(name):
    return outline(name, 1, 7, 28, 0.25)


def colour(name):
    return outline(name, 3, 10, 64, 0.0)


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def layers(network, kind):
    return [layer for layer in network.modules() if isinstance(layer, kind)]


def dropouts(network):
    return [layer for layer in layers(network, nn.Dropout | nn.Dropout2d) if layer.p]


def trace(network, *shape):
    """The logits, and each layer that ran with the shape of its output, in order."""
    calls = []

    def note(layer, _, output):
        if not list(layer.children()) and isinstance(output, torch.Tensor):
            calls.append((layer, output.shape))

    device = next(network.parameters()).device
    with nn.modules.module.register_module_forward_hook(note), torch.no_grad():
        return network.eval()(torch.zeros(shape, device=device)), calls


def around_dropout(network, calls):
    """The layers before and after each active dropout."""
    order = [layer for layer, _ in calls]
    return [order[order.index(layer) - 1 :][:3] for layer in dropouts(network)]


def test_there_are_enough_distinct_architectures():
    shapes = {tuple(parameter.shape for parameter in colour(name).parameters()) for name in NAMES}
    assert len(shapes) == len(NAMES) >= 44


@pytest.mark.parametrize("name", NAMES)
def test_small_grey_images_give_logits_with_dropout_in_its_place(name):
    network, family = grey(name), CATALOGUE.find("backbone", name).family
    logits, calls = trace(network, 2, 1, 28, 28)
    assert logits.shape == (2, 7)
    places = around_dropout(network, calls)
    assert {layer.p for _, layer, _ in places} == {0.25}
    kinds = {type(layer) for _, layer, _ in places}
    assert kinds == {nn.Dropout2d if family == "densenet" else nn.Dropout}
    wide = [layer for layer in layers(network, nn.Conv2d) if layer.kernel_size[0] > 1]
    if family == "densenet":
        assert [before for before, _, _ in places] == wide[1:]
    elif family == "wrn":
        assert [before for before, _, _ in places] == wide[1::2]
    else:
        heads = layers(network, nn.Linear | nn.Conv2d)[-2 if family == "lenet" else -1 :]
        assert [after for _, _, after in places] == heads


@pytest.mark.parametrize("name", NAMES)
def test_colour_images_give_logits_without_noise(name):
    network = colour(name)
    assert trace(network, 2, 3, 64, 64)[0].shape == (2, 10)
    assert not dropouts(network)
    assert not any(layer.drop_prob for layer in layers(network, DropPath))


@pytest.mark.parametrize("name", [*ON_CIFAR10, *ON_IMAGENET])
def test_parameter_counts_are_the_authors(name):
    network = colour(name) if name in ON_CIFAR10 else outline(name, 3, 1000, 224, 0.0)
    ours, published = count(network), (ON_CIFAR10 | ON_IMAGENET)[name]
    if name.startswith("wrn"):  # the thesis adds these biases
        ours -= sum(layer.bias.numel() for layer in layers(network, nn.Conv2d))
    assert f"{ours / 1e6:.{len(published.partition('.')[2])}f}" == published


@pytest.mark.parametrize("name", IN_TORCHVISION)
def test_parameter_counts_are_torchvisions(name):
    published = torchvision.models.get_model_weights(IN_TORCHVISION[name]).DEFAULT.meta
    assert count(outline(name, 3, 1000, 224, 0.0)) == published["num_params"]


@pytest.mark.parametrize(
    ("name", "size", "last_map"),
    [
        *[(name, 32, 4) for name in ("resnet18", "preactresnet18", "dpn68", "convnext_atto")],
        *[(name, 32, 4) for name in ("mobilenet_v2", "mobilenet_v3_small", "regnetx_008")],
        *[(name, 32, 8) for name in ("resnet20", "wrn16_4", "resnext29_8x16")],
        *[(name, 224, 7) for name in ("resnet18", "wrn16_4", "densenet100")],
        ("resnet18", 64, 8),
        ("resnet18", 65, 3),
    ],
)
def test_each_form_shrinks_the_image_as_far_as_it_should(name, size, last_map):
    _, calls = trace(outline(name, 3, 10, size, 0.0), 1, 3, size, size)
    sides = [shape[-1] for layer, shape in calls if isinstance(layer, nn.Conv2d)]
    assert min(side for side in sides if side > 1) == last_map


@pytest.mark.parametrize("name", ["resnet18", "resnet101", "densenet121"])
def test_the_protocols_stem(name):
    stem = layers(colour(name), nn.Conv2d)[0]
    assert (stem.weight.shape, stem.stride) == ((64, 3, 3, 3), (1, 1))
    assert not layers(colour(name), nn.MaxPool2d)


def test_the_protocols_wide_resnet():
    network = colour("wrn16_8")
    convolutions = layers(network, nn.Conv2d)
    assert all(layer.bias is not None for layer in convolutions)
    assert [(c.out_channels, c.stride[0]) for c in convolutions if c.kernel_size == (3, 3)] == [
        (16, 1),
        *[(128, 1)] * 4,
        *[(256, 1), (256, 2), (256, 1), (256, 1)],
        *[(512, 1), (512, 2), (512, 1), (512, 1)],
    ]
    assert [layer.momentum for layer in layers(network, nn.BatchNorm2d)] == [0.1] * 12 + [0.9]


@pytest.mark.parametrize("name", ["resnet18", "densenet121", "wrn16_4"])
def test_initialisation_is_pytorchs_default(name):
    network = build(name)
    assert all((layer.weight == 1).all() for layer in layers(network, nn.BatchNorm2d))
    for layer in layers(network, nn.Conv2d | nn.Linear):
        scaled = layer.weight.detach().abs() * layer.weight[0].numel() ** 0.5  # uniform on (0, 1)
        assert 0.9 < scaled.max() <= 1 + 1e-6


def test_weights_are_timms_and_torchvisions_where_it_hosts_them():
    hosted = set(timm.list_pretrained())
    for weights in (entry.weights for entry in ENTRIES if entry.weights):
        assert weights in hosted
        assert timm.get_pretrained_cfg(weights).hf_hub_id == f"timm/{weights}"
        assert weights.endswith(".tv_in1k") or f"{weights.partition('.')[0]}.tv_in1k" not in hosted


@pytest.fixture(scope="module")
def source():
    torch.manual_seed(1)
    return timm.create_model("resnet18", zero_init_last=False).eval()


@pytest.mark.parametrize("name", ["resnet18", "resnet18.a1_in1k"])
def test_weights_are_loaded_under_a_new_head(name, source):
    weights = source.state_dict()
    network = build(name, channels=1, classes=1000, weights=weights, dropout=0.5).eval()
    head = network.get_classifier()
    assert isinstance(head, nn.Linear)
    assert not torch.equal(head.weight, source.fc.weight)
    head.load_state_dict(source.fc.state_dict())
    images = torch.randn(2, 1, 32, 32)
    torch.testing.assert_close(network(images), source(images.expand(-1, 3, -1, -1)))
    assert weights["conv1.weight"].shape == (64, 3, 7, 7)


@pytest.mark.parametrize("fault", ["missing", "extra", "empty"])
def test_weights_of_another_model_are_refused(fault, source):
    weights = {} if fault == "empty" else source.state_dict()
    if fault == "missing":
        del weights["layer2.0.conv1.weight"]
    if fault == "extra":
        weights["layer5.weight"] = torch.zeros(1)
    with torch.device("meta"), pytest.raises(InputError, match="Check that the weights"):
        build("resnet18", size=224, weights={k: v.to("meta") for k, v in weights.items()})


def test_position_embeddings_are_resized():
    weights = timm.create_model("vit_tiny_patch16_224").state_dict()
    weights["pos_embed"][:, 1:] = 3.0
    embeddings = build("vit_tiny", size=60, weights=weights).model.pos_embed
    torch.testing.assert_close(embeddings[:, 1:], torch.full((1, 16, 192), 3.0))


def test_the_scan_finds_timms_models_and_weights():
    models = timm_names.models()
    assert set(models) == set(timm.list_models())
    assert all(timm.models.is_model_in_modules(name, [models[name].stem]) for name in models)
    found = {name for model in models for name in timm_names.pretrained(model)}
    computed = ("qwen3_vit", "deepseek_vit")  # their tables are not written out
    assert found == {name for name in timm.list_pretrained() if not name.startswith(computed)}


def test_timm_names_are_found_without_importing_it():
    code = (
        "import sys; from calibrant.registry.catalogue import Catalogue;"
        "Catalogue().find('backbone', 'resnet18.a1_in1k');"
        "sys.exit(bool({'torch', 'timm'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "family", "weights"),
    [
        ("tinynet_e", "efficientnet", "tinynet_e"),
        ("resnet18.a1_in1k", "resnet", "resnet18.a1_in1k"),
        ("seresnet18", "resnet", ""),
    ],
)
def test_timm_names_are_entries(name, family, weights):
    entry = CATALOGUE.find("backbone", name)
    assert (entry.name, entry.family, entry.weights) == (name, family, weights)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("wrn28x10", "Did you mean 'wrn28_10'.* timm's names work too"),
        ("ghostnet100", "such as 'ghostnet_100'"),
        ("resnet18.a1_in1", "Did you mean 'resnet18.a1_in1k'"),
        ("seresnet18.in1k", "no weights for seresnet18"),
    ],
)
def test_unknown_names_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        CATALOGUE.find("backbone", name)


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("tinynet_e", 28),  # its own dropout is a function
        ("fasternet_t0", 32),  # too small for its strides, and it has stochastic depth
        ("deit_tiny_distilled_patch16_224", 32),  # patches of 16, and two heads
        ("crossvit_tiny_240", 28),  # a list of heads
    ],
)
def test_a_timm_model_is_random_only_in_its_dropout_modules(name, side):
    network = copy.deepcopy(build(name, channels=1, size=28, dropout=0.5))
    assert network.training
    assert network.side == side
    assert len(list(network.get_classifier().parameters())) == 2 * len(dropouts(network))
    images = torch.randn(4, 1, 28, 28)
    assert not torch.equal(network(images), network(images))
    for layer in dropouts(network):
        layer.eval()
    assert torch.equal(network(images), network(images))


def test_a_timm_model_without_a_head_is_refused():
    with torch.device("meta"), pytest.raises(InputError, match="calibrant list backbones"):
        build("mobilenetv5_300m_enc", size=256)


@pytest.mark.zoo
@pytest.mark.parametrize("size", [32, 224])
@pytest.mark.parametrize("name", NAMES)
def test_a_step_reaches_every_parameter(name, size):
    network = build(name, size=size).to(memory_format=torch.channels_last)
    rows = 2 if size == 32 else 1
    images = torch.randn(rows, 3, size, size).to(memory_format=torch.channels_last)
    state = torch.get_rng_state()
    logits = network(images)
    assert logits.shape == (rows, 10)
    assert torch.equal(state, torch.get_rng_state())
    nn.functional.cross_entropy(logits, torch.arange(rows)).backward()
    for key, parameter in network.named_parameters():
        assert parameter.grad.sum().isfinite(), key
        # A norm can cancel a bias, and a gate's few ReLUs can all be off for so few images.
        assert parameter.ndim == 1 or ".se." in key or parameter.grad.any(), key


@pytest.mark.zoo
@pytest.mark.parametrize("name", PRETRAINED)
def test_every_backbone_takes_its_weights(name):
    with torch.device("meta"):
        weights = timm.create_model(CATALOGUE.find("backbone", name).weights).state_dict()
        network = build(name, channels=1, classes=7, size=28, weights=weights, dropout=0.25)
    logits, calls = trace(network, 2, 1, 28, 28)
    assert logits.shape == (2, 7)
    assert [after for _, _, after in around_dropout(network, calls)] == [network.get_classifier()]


def test_whitening_gives_the_cosine_terms_of_a_patch_standardised():
    images = torch.randn(50, 3, 2, 2, generator=torch.Generator().manual_seed(0))
    found = Whitening(3)(images)
    assert found.shape == (50, 12, 3, 3)
    assert torch.allclose(found.std((0, 2, 3)), torch.ones(12), atol=0.01)
    terms = torch.tensor(dctn(images.numpy(), axes=(1, 2, 3))).flatten(1)
    correlations = torch.corrcoef(torch.cat([found[:, :, 1, 1], terms], dim=1).T)
    assert torch.allclose(correlations.diagonal(12), torch.ones(12), atol=1e-5)


def test_the_mean_of_places_is_average_pooling_whose_gradient_keeps_the_channels_last():
    x = torch.rand(2, 3, 4, 5).contiguous(memory_format=torch.channels_last).requires_grad_()
    pooled = MeanOfPlaces()(x)
    torch.testing.assert_close(pooled, torch.nn.AdaptiveAvgPool2d(1)(x))
    (slope,) = torch.autograd.grad(pooled, x, torch.rand_like(pooled))
    assert slope.is_contiguous(memory_format=torch.channels_last)
