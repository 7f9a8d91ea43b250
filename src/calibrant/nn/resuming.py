"""Going on from a checkpoint exactly as if a fit had never stopped."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from calibrant.runtime.checkpointing import Checkpoints, current_checkpoints
from calibrant.runtime.progress import Reporter, logger


def resumable_epochs(
    total: int, module: nn.Module, optimiser: torch.optim.Optimizer
) -> Iterator[int]:
    """The epochs left of 1 to `total`, for a loop whose whole state is in those two.

    A fit may have several such loops. Those before the one that was saved are done again.
    """
    (checkpoints, loop), done, reporter = current_checkpoints(), 0, Reporter()
    saved = checkpoints.load()
    if saved and saved["loop"] == loop:
        restore(saved, module, optimiser)
        done = saved["epochs"]
        logger.info("resuming after epoch %d", done)
    elif saved and saved["loop"] > loop:
        checkpoints = Checkpoints()
    with checkpoints:
        for epoch in range(done + 1, total + 1):
            yield epoch
            reporter.say("epoch %d of %d", epoch, total)
            if epoch < total and checkpoints.due():
                checkpoints.save(snapshot(module, optimiser) | {"loop": loop, "epochs": epoch})


def snapshot(module: nn.Module, optimiser: torch.optim.Optimizer) -> dict[str, Any]:
    """As arrays, the random streams included."""
    parameters = parameters_of(optimiser)
    streams = {"cpu": torch.get_rng_state()}
    if parameters[0].is_cuda:
        streams["cuda"] = torch.cuda.get_rng_state(parameters[0].device)
    return {
        "network": arrays(module.state_dict()),
        "optimiser": [arrays(optimiser.state.get(parameter, {})) for parameter in parameters],
        "random": arrays(streams),
    }


def restore(state: Mapping[str, Any], module: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    module.load_state_dict(tensors(state["network"]))
    parameters = parameters_of(optimiser)
    moments = {
        # A fused optimiser needs each moment laid out as its parameter is.
        index: {
            name: value if name == "step" else torch.empty_like(parameter).copy_(value)
            for name, value in tensors(own).items()
        }
        for index, (parameter, own) in enumerate(zip(parameters, state["optimiser"], strict=True))
        if own
    }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    streams = tensors(state["random"])
    torch.set_rng_state(streams["cpu"])
    if parameters[0].is_cuda and "cuda" in streams:
        torch.cuda.set_rng_state(streams["cuda"], parameters[0].device)


def parameters_of(optimiser: torch.optim.Optimizer) -> list[nn.Parameter]:
    return [parameter for group in optimiser.param_groups for parameter in group["params"]]


def arrays(named: Mapping[str, Tensor]) -> dict[str, Any]:
    return {name: tensor.numpy(force=True).copy() for name, tensor in named.items()}


def tensors(named: Mapping[str, Any]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in named.items()}
