"""A pretended GPU. It computes on the CPU, and marks each storage as on the GPU or not.

It raises where CUDA would: on mixed devices, and on NumPy views of GPU tensors. It does not see
kernels, memory or numerics, nor devices inside backward passes or torch.optim. The meta device
would not do, since it has no values and every loop here reads some.
"""

import sys
from contextlib import contextmanager

import pytest
import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode

CUDA, CPU = torch.device("cuda:0"), torch.device("cpu")
DECEIVED = ("calibrant", "gpytorch", "linear_operator", "timm", "torchvision", "tests")
ONLY_FIRST = {"copy_", "expand_as", "view_as", "reshape_as", "_has_compatible_shallow_copy_type"}


class DeviceError(BaseException):  # which no `except Exception` of the product's can swallow
    pass


def flat(x):
    if isinstance(x, Tensor):
        yield x
    elif isinstance(x, list | tuple):
        for part in x:
            yield from flat(part)


def place(t):
    """True on the GPU, False on the CPU, None if torch made it out of our sight."""
    try:
        return getattr(t.untyped_storage(), "on_gpu", None)
    except (NotImplementedError, RuntimeError):  # under vmap
        return place(torch._C._functorch.get_unwrapped(t))


def mark(out, on_gpu):
    for t in flat(out):
        if place(t) is None and on_gpu is not None:
            while torch._C._functorch.is_functorch_wrapped_tensor(t):
                t = torch._C._functorch.get_unwrapped(t)
            t.untyped_storage().on_gpu = on_gpu
    return out


def is_cuda(device):
    return str(device).startswith("cuda")


def module_above(depth):
    return sys._getframe(depth + 1).f_globals.get("__name__", "")


class PretendGPU(TorchFunctionMode):
    operations = 0  # on the GPU

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name, caller = dict(kwargs or {}), func.__name__, module_above(1)
        if name == "__get__":
            field, value = getattr(func.__self__, "__name__", ""), func(*args)
            if field in ("device", "is_cuda") and caller.startswith(DECEIVED) and place(args[0]):
                return CUDA if field == "device" else True
            return value
        if func is torch.device or name in ("__set__", "untyped_storage", "__deepcopy__"):
            out = func(*args, **kwargs)
            return mark(out, place(args[0])) if name == "__deepcopy__" else out
        if name == "_parse_to":
            parsed = func(*args, **kwargs)
            return (CUDA, *parsed[1:]) if any(map(place, flat(args))) else parsed
        if name == "pin_memory":
            return args[0]
        if name in ("to", "cpu", "cuda", "type_as"):
            return self.move(name, *args, **kwargs)
        given = list(flat([args, list(kwargs.values())]))
        places = [place(t) for t in given]
        if name in ("numpy", "__array__") and places[0] and not kwargs.get("force"):
            raise DeviceError("NumPy cannot view a GPU tensor")
        if kwargs.get("device") is not None:
            on_gpu, kwargs["device"] = is_cuda(kwargs["device"]), CPU
            if on_gpu and kwargs.get("generator"):
                raise DeviceError("a CPU generator draws on the GPU")
            return mark(
                func(*args, **kwargs), on_gpu if on_gpu or caller.startswith(DECEIVED) else None
            )
        on_gpu = True if True in places else None if None in places else False
        if name == "linspace" or name in ONLY_FIRST:
            on_gpu = False if name == "linspace" else places[0]
        elif on_gpu and not caller.startswith(("torch.optim", "torch.amp")):
            self.operations += 1
            strays = [t for t, p in zip(given, places, strict=True) if p is False and t.ndim]
            in_place = (name.endswith("_") and not name.endswith("__")) or name.startswith("__iadd")
            if name in ("__getitem__", "__setitem__") and places[0]:
                strays = []
            if strays or (places[0] is False and (in_place or name in ("stack", "cat"))):
                raise DeviceError(f"{name} mixes the CPU and the GPU")
        return mark(func(*args, **kwargs), on_gpu)

    def move(self, name, t, *args, **kwargs):
        device, dtype = {"cpu": (CPU, None), "cuda": (CUDA, None)}.get(name, (None, None))
        on_gpu = place(t) if device is None else is_cuda(device)
        for arg in [*args, *kwargs.values()]:
            if isinstance(arg, Tensor):
                on_gpu, dtype = place(arg), arg.dtype
            elif isinstance(arg, torch.dtype):
                dtype = arg
            elif isinstance(arg, str | torch.device):
                on_gpu = is_cuda(arg)
                if not on_gpu and module_above(2).startswith(("torch.optim", "torch.amp")):
                    on_gpu = place(t)
        return mark(t.to(dtype or t.dtype, copy=on_gpu != place(t)), on_gpu)


@contextmanager
def pretended():
    import gpytorch  # noqa: F401, since these are not to be deceived as they are imported
    import timm  # noqa: F401
    import torch._dynamo

    def all_on_the_gpu(optimiser, *_):
        if not all(place(p) for group in optimiser.param_groups for p in group["params"]):
            raise DeviceError("a parameter was left on the CPU")

    autocast, scaler = torch.autocast, torch.amp.GradScaler
    replaced = {
        "cuda.is_available": lambda: module_above(1).startswith("calibrant"),
        "cuda.is_bf16_supported": lambda **_: True,
        "cuda.get_device_name": lambda: "a pretended GPU",
        "cuda.get_device_capability": lambda: (8, 0),
        "cuda.get_rng_state": lambda device: torch.zeros(16, dtype=torch.uint8),
        "cuda.set_rng_state": lambda state, device: None,
        "autocast": lambda device_type, *args, **kwargs: autocast("cpu", *args, **kwargs),
        "amp.GradScaler": lambda device, **kwargs: scaler("cpu", **kwargs),
    }
    with pytest.MonkeyPatch.context() as patch, register_optimizer_step_pre_hook(all_on_the_gpu):
        for name, value in replaced.items():
            patch.setattr(f"torch.{name}", value)
        with PretendGPU() as gpu:
            yield
    assert gpu.operations, "nothing ran on the GPU"
