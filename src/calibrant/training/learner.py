"""A network with its loss and optimiser: one step, and all that must be kept between steps."""

from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from calibrant.training.losses import Batch, Loss
from calibrant.training.schedule import Schedule


class MixedPrecision(nn.Module):
    """Runs a network in a narrow type. Its logits, and so every loss, are float32."""

    def __init__(self, network: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self.dtype = network, dtype

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, self.dtype):
            return self.network(x).float()


class Learner:
    """No step waits for the device.

    Args:
        pretrained: The network's parameters that learn at the schedule's `pretrained_share`.
        compiled: Whether to put the network through `torch.compile`.
    """

    def __init__(
        self,
        network: nn.Module,
        loss: Loss,
        schedule: Schedule,
        pretrained: Collection[nn.Parameter] = (),
        compiled: bool = False,
    ) -> None:
        self.network, self.loss, self.schedule = network, loss, schedule
        self.device = next(network.parameters()).device
        dtype = _training_type(schedule.precision, self.device)
        running = network if dtype == torch.float32 else MixedPrecision(network, dtype)
        self.running: Any = torch.compile(running) if compiled else running
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=dtype == torch.float16)
        self.optimiser = self._optimiser(set(pretrained))
        self.clear_momentum()

    def step(self, rate: float, *batches: Batch) -> Tensor:
        """Descend once, and return the loss."""
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["share"]
        value = self.loss(self.running, *batches)
        self.optimiser.zero_grad()
        self.scaler.scale(value).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return value.detach()

    def clear_momentum(self) -> None:
        # Zeros and not nothing: fused SGD leaves new buffers unset if its first step overflows.
        if self.schedule.optimiser == "sgd" and self.schedule.momentum:
            for parameter in self._parameters():
                self.optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)

    def state(self) -> dict[str, Any]:
        """As arrays and numbers, the random streams included."""
        streams = {"cpu": torch.get_rng_state()}
        if self.device.type == "cuda":
            streams["cuda"] = torch.cuda.get_rng_state(self.device)
        return {
            "network": arrays(self.network.state_dict()),
            "loss": arrays(self.loss.state_dict()),
            "optimiser": [arrays(self.optimiser.state.get(p, {})) for p in self._parameters()],
            "scaler": self.scaler.state_dict(),
            "random": arrays(streams),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.network.load_state_dict(tensors(state["network"]))
        self.loss.load_state_dict(tensors(state["loss"]))
        moments = {
            # A fused optimiser needs each moment laid out as its parameter is.
            index: {
                name: torch.empty_like(parameter).copy_(value) if value.ndim else value
                for name, value in tensors(own).items()
            }
            for index, (parameter, own) in enumerate(
                zip(self._parameters(), state["optimiser"], strict=True)
            )
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        streams = tensors(state["random"])
        torch.set_rng_state(streams["cpu"])
        if self.device.type == "cuda" and "cuda" in streams:
            torch.cuda.set_rng_state(streams["cuda"], self.device)

    def _parameters(self) -> list[nn.Parameter]:
        return [parameter for group in self.optimiser.param_groups for parameter in group["params"]]

    def _optimiser(self, pretrained: set[nn.Parameter]) -> torch.optim.Optimizer:
        schedule, every = self.schedule, [*self.network.parameters(), *self.loss.parameters()]
        groups = [
            {"params": [p for p in every if p not in pretrained], "share": 1.0},
            {"params": [p for p in every if p in pretrained], "share": schedule.pretrained_share},
        ]
        # Only a fused optimiser skips a step that overflowed without telling the host.
        fused, decay = self.device.type == "cuda", schedule.weight_decay
        if schedule.optimiser == "adamw":
            betas = schedule.momentum, 0.999
            return torch.optim.AdamW(groups, betas=betas, weight_decay=decay, fused=fused)
        return torch.optim.SGD(groups, momentum=schedule.momentum, weight_decay=decay, fused=fused)


def arrays(named: Mapping[str, Tensor]) -> dict[str, Any]:
    return {name: tensor.numpy(force=True).copy() for name, tensor in named.items()}


def tensors(named: Mapping[str, Any]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in named.items()}


def _training_type(precision: str, device: torch.device) -> torch.dtype:
    if precision != "auto":
        return getattr(torch, precision)
    if device.type != "cuda":
        return torch.float32
    has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if has_bfloat16 else torch.float16
