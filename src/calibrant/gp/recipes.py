"""How a model is fitted: by the published protocol, or by ours."""

from dataclasses import dataclass, replace

import torch

LARGE = 100_000  # rows, which only the thesis's year and airline exceed


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """The defaults are the thesis's."""

    epochs: int | None = 15_000  # with `searches`, the most, if any
    searches: bool = False  # for the number of steps; and uses any collapsed bound
    batch: int = 10_000
    rate: float = 0.01  # of Adam, for the kernel and the likelihood
    flow_rate: float = 0.01  # for the flow's scalars, whose steps compound along the chain
    network_rate: float = 0.01
    weight_decay: float = 1e-5  # λ, which stands for the prior N(0, 1/λ) of dropout networks
    gradient_memory: float = 0.999  # Adam's β₂
    nodes: int = 100  # of the quadrature in the bound
    kernel_held: float = 2000 / 15_000  # of the epochs, in which a classifier's kernel is frozen
    noise_floor: float = 0.0  # added to σ², in standardised units
    jitter: float = 0.0  # the least
    k_means_runs: int = 10
    k_means_rows: int | None = None  # the most that it sees
    identity_points: int = 5000  # the grid on which a flow is fitted to the identity
    identity_steps: int = 2000  # of Adam; 0 uses L-BFGS
    network_epochs: int = 2000  # fitting each network to a constant; 0 sets the constant directly
    working_dtype: torch.dtype = torch.float64  # of networks, and of hidden layers' variances
    guards: bool = False  # against ties under a warp, and quadrature that is coarse or overflows

    def variational_rate(self, inducing: int) -> float:
        """Of z and q(u). The more parameters they have, the more their noise costs the bound."""
        return min(self.rate, 0.05 / inducing**0.5) if self.searches else self.rate


THESIS = FitSettings()
TUNED = FitSettings(
    epochs=None,
    searches=True,
    batch=1000,
    rate=0.03,
    flow_rate=0.003,
    weight_decay=0.3,
    gradient_memory=0.95,
    nodes=8,
    kernel_held=0.0,
    noise_floor=1e-6,
    jitter=1e-6,
    k_means_runs=1,
    k_means_rows=50_000,
    identity_points=200,
    identity_steps=0,
    network_epochs=0,
    working_dtype=torch.float32,
    guards=True,
)


def protocol_for(
    recipe: str, rows: int, epochs: int | None = None, start_steps: int | None = None
) -> FitSettings:
    protocol = THESIS if recipe == "thesis" else TUNED
    if recipe == "thesis" and rows > LARGE:
        protocol = replace(protocol, epochs=200, network_epochs=20, k_means_runs=1)
    if recipe == "thesis" and start_steps:
        protocol = replace(protocol, identity_steps=start_steps, network_epochs=start_steps)
    return replace(protocol, epochs=epochs or protocol.epochs)
