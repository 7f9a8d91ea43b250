"""Write the counts from which a network's time and memory are estimated.

python -m tools.count_operations
"""

import torch
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.flop_counter import FlopCounterMode

from calibrant.config.choices import choose
from calibrant.registry.catalogue import Catalogue
from calibrant.studies.work import COUNTS, SIDES


def counted(catalogue: Catalogue, name: str, side: int) -> tuple[int, ...]:
    """An image's MFLOP and saved kB in float32, the tensors saved, and the weights' kB."""
    make, saved = choose(catalogue, "backbone", name).bind(size=side), []

    def note(tensor: torch.Tensor) -> torch.Tensor:
        saved.append(tensor)
        return tensor

    with torch.device("meta"):
        network, images = make(channels=3, classes=10), torch.zeros(64, 3, side, side)
        with FlopCounterMode(display=False) as counter, saved_tensors_hooks(note, lambda t: t):
            network(images)
    size = sum({id(tensor): tensor.nbytes for tensor in saved}.values())
    weights = sum(tensor.nbytes for tensor in network.state_dict().values())
    mflop = round(counter.get_total_flops() / 64e6)
    return mflop, round(size / 64e3), len(saved), round(weights / 1e3)


def main() -> None:
    catalogue, lines = Catalogue(), ["backbone,side,mflop,kilobytes,tensors,weight_kilobytes"]
    for entry in catalogue.entries("backbone"):
        for side in SIDES:
            lines.append(
                ",".join(map(str, [entry.name, side, *counted(catalogue, entry.name, side)]))
            )
    COUNTS.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
