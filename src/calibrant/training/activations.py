"""Where a step keeps its activations for the backward pass. None of this changes a gradient."""

from itertools import count
from typing import Literal

from torch import Tensor, nn
from torch.autograd.graph import save_on_cpu
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint

Keeping = Literal["on the device", "one pass at a time", "in the host's memory"]  # slower in turn


class Sparing(nn.Module):
    """Runs a network in less of its device's memory."""

    def __init__(self, network: nn.Module, keeping: Keeping) -> None:
        super().__init__()
        self.network, self.keeping = network, keeping

    def forward(self, x: Tensor) -> Tensor:
        if self.keeping == "one pass at a time":
            return self._recomputed(x)
        with save_on_cpu():
            return self.network(x)

    def _recomputed(self, x: Tensor) -> Tensor:
        """Each pass is made again as the backward pass reaches it, with the same random draws."""
        earlier_calls = count()

        def run(x: Tensor) -> Tensor:
            # Batch norm must count a batch once, so a repeat moves copies of its statistics.
            copies = {name: buffer.clone() for name, buffer in self.network.named_buffers()}
            return functional_call(self.network, copies if next(earlier_calls) else {}, x)

        return checkpoint(run, x, use_reentrant=False)
