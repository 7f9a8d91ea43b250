"""A network with its loss and optimiser: one step, and all that must be kept between steps."""

from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from calibrant.nn.resuming import arrays, parameters_of, restore, snapshot, tensors
from calibrant.training.activations import Keeping, Sparing
from calibrant.training.losses import Batch, Loss
from calibrant.training.muon import Muon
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
    """No step waits for the device, except for Muon's eigenvectors.

    Args:
        pretrained: The network's parameters that learn at the schedule's `pretrained_share`.
        compiled: Whether to put the network through `torch.compile`.
        keeping: Of the activations. Only "on the device" is compiled.
    """

    def __init__(
        self,
        network: nn.Module,
        loss: Loss,
        schedule: Schedule,
        pretrained: Collection[nn.Parameter] = (),
        compiled: bool = False,
        keeping: Keeping = "on the device",
    ) -> None:
        self.network, self.loss, self.schedule = network, loss, schedule
        self.device = next(network.parameters()).device
        self.dtype = dtype = _training_type(schedule.precision, self.device)
        running = network if dtype == torch.float32 else MixedPrecision(network, dtype)
        self.running: Any = running
        if keeping != "on the device":
            self.running = Sparing(running, keeping)
        elif compiled:
            self.running = _compile(running)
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
        if self.schedule.optimiser != "adamw" and self.schedule.momentum:
            for parameter in parameters_of(self.optimiser):
                self.optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)

    def state(self) -> dict[str, Any]:
        own = {"loss": arrays(self.loss.state_dict()), "scaler": self.scaler.state_dict()}
        return snapshot(self.network, self.optimiser) | own

    def restore(self, state: Mapping[str, Any]) -> None:
        restore(state, self.network, self.optimiser)
        self.loss.load_state_dict(tensors(state["loss"]))
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])

    def _optimiser(self, pretrained: set[nn.Parameter]) -> torch.optim.Optimizer:
        schedule, every = self.schedule, [*self.network.parameters(), *self.loss.parameters()]
        groups = [
            {"params": [p for p in every if p not in pretrained], "share": 1.0},
            {"params": [p for p in every if p in pretrained], "share": schedule.pretrained_share},
        ]
        # Only a fused optimiser skips a step that overflowed without telling the host.
        fused, decay = self.device.type == "cuda", schedule.weight_decay
        if schedule.optimiser == "muon":
            return Muon(groups, schedule.momentum, decay)
        if schedule.optimiser == "adamw":
            betas = schedule.momentum, 0.999
            return torch.optim.AdamW(groups, betas=betas, weight_decay=decay, fused=fused)
        return torch.optim.SGD(groups, momentum=schedule.momentum, weight_decay=decay, fused=fused)


def _compile(network: nn.Module) -> Any:
    from torch._functorch import config

    config.donated_buffer = False  # or an adversarial loss could not go back through a pass twice
    return torch.compile(network)


def _training_type(precision: str, device: torch.device) -> torch.dtype:
    if precision != "auto":
        return getattr(torch, precision)
    if device.type != "cuda":
        is_native = torch.cpu._is_amx_tile_supported() or torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if is_native and device.type == "cpu" else torch.float32
    has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if has_bfloat16 else torch.float16
