"""How a model is fitted: by the published protocol, or by ours."""

from dataclasses import dataclass, replace

import torch

LARGE = 100_000  # rows, which only the thesis's year and airline exceed


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    epochs: int | None  # with `searches`, the most, if any
    searches: bool  # for the number of steps; and uses the collapsed bound where there is one
    batch: int
    rate: float  # of Adam, for the kernel and the likelihood
    flow_rate: float  # for the flow's scalars, whose steps compound along the chain
    network_rate: float
    weight_decay: float  # λ, which stands for the prior N(0, 1/λ) of dropout networks
    gradient_memory: float  # Adam's β₂
    nodes: int  # of the quadrature in the bound
    kernel_held: float  # the share of the epochs for which a classifier's kernel is frozen
    noise_floor: float  # added to σ², in standardised units
    jitter: float  # the least
    k_means_runs: int
    k_means_rows: int | None  # the most that it sees
    identity_points: int  # the grid on which a flow is fitted to the identity
    identity_steps: int  # of Adam; 0 uses L-BFGS
    network_epochs: int  # fitting each network to a constant; 0 sets the constant directly
    working_dtype: torch.dtype  # of networks, and of the variances of a deep GP's hidden layers
    guards: bool  # against ties under a warp, and against quadrature that is coarse or overflows

    def variational_rate(self, inducing: int) -> float:
        """Of z and q(u). The more parameters they have, the more their noise costs the bound."""
        return min(self.rate, 0.05 / inducing**0.5) if self.searches else self.rate


THESIS = FitSettings(
    epochs=15_000,
    searches=False,
    batch=10_000,
    rate=0.01,
    flow_rate=0.01,
    network_rate=0.01,
    weight_decay=1e-5,
    gradient_memory=0.999,
    nodes=100,
    kernel_held=2000 / 15_000,
    noise_floor=0.0,
    jitter=0.0,
    k_means_runs=10,
    k_means_rows=None,
    identity_points=5000,
    identity_steps=2000,
    network_epochs=2000,
    working_dtype=torch.float64,
    guards=False,
)
TUNED = FitSettings(
    epochs=None,
    searches=True,
    batch=1000,
    rate=0.03,
    flow_rate=0.003,
    network_rate=0.01,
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
