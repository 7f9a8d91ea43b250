"""From stored pixels to the batches that a network takes."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from calibrant.errors import InputError
from calibrant.training.augmentation import centre_crop, flip, padded_crop, resized_crop
from calibrant.training.losses import Batch
from calibrant.training.schedule import Schedule

RESIDENT_BYTES = 2**30  # up to here, a split's images stay on the device
WORKERS = 4
VALUES_IN_A_BATCH = 2**23  # where the size of a batch changes nothing but the memory used


class Feed:
    """Some `rows` of `pixels` (N, channels, H, W), as uint8 batches on a device.

    Large sets stay on disk, and threads read ahead of the network.
    """

    def __init__(
        self, pixels: NDArray[np.uint8], labels: NDArray, rows: NDArray, device: str = "cpu"
    ) -> None:
        self.shape = pixels.shape[1:]
        self.labels = torch.tensor(labels[rows], dtype=torch.int64, device=device)
        self._pixels, self._rows = pixels, rows
        is_small = len(rows) * pixels[0].nbytes <= RESIDENT_BYTES
        self._resident = torch.tensor(pixels[rows], device=device) if is_small else None

    def __len__(self) -> int:
        return len(self._rows)

    def batches(self, order: Sequence[Tensor]) -> Iterator[Batch]:
        """One for each tensor of positions in `order`, which is on the CPU."""
        device = self.labels.device
        moved = torch.cat(list(order)).to(device).split([len(rows) for rows in order])
        if self._resident is None:
            pixels = (batch.to(device, non_blocking=True) for batch in self._read_ahead(order))
        else:
            pixels = (self._resident.index_select(0, rows) for rows in moved)
        return zip(pixels, (self.labels[rows] for rows in moved), strict=True)

    def in_order(self, batch_size: int | None = None) -> Iterator[Batch]:
        size = batch_size or max(1, min(500, VALUES_IN_A_BATCH // self._pixels[0].size))
        return self.batches(torch.arange(len(self)).split(size))

    def _read_ahead(self, order: Sequence[Tensor]) -> Iterator[Tensor]:
        def read(positions: Tensor) -> Tensor:
            batch = torch.from_numpy(np.asarray(self._pixels[self._rows[positions.numpy()]]))
            return batch.pin_memory() if self.labels.is_cuda else batch

        waiting: deque[Future[Tensor]] = deque()
        with ThreadPoolExecutor(WORKERS) as workers:
            for positions in order:
                waiting.append(workers.submit(read, positions))
                if len(waiting) > WORKERS:
                    yield waiting.popleft().result()
            yield from (batch.result() for batch in waiting)


@dataclass(frozen=True)
class Inputs:
    """Maps uint8 batches to standardised floats, channels last."""

    mean: Tensor  # (channels,) or (1,), of pixels from 0 to 255
    deviation: Tensor
    augmentation: str
    crop: int | None
    side: int  # of what the network sees

    @classmethod
    def of(cls, training: Feed, schedule: Schedule) -> Self:
        channels, *sides = training.shape
        if schedule.crop and schedule.crop > min(sides):
            raise InputError(f"crop is {schedule.crop}, in images of {min(sides)}. Lower it.")
        given = {"mean": schedule.mean, "deviation": schedule.deviation}
        moments = {} if None not in given.values() else _moments(training)
        for name, values in given.items():
            if values is not None and len(values) not in (1, channels):
                raise InputError(f"{name} has {len(values)} values. Give 1, or {channels}.")
            if values is not None:
                moments[name] = 255 * torch.tensor(values, device=training.labels.device)
        mean, deviation = (moments[name] for name in given)
        side = schedule.crop or min(sides)
        is_cropped = schedule.crop or schedule.augmentation == "resized_crop_flip"
        return cls(mean, deviation, schedule.augmentation, side if is_cropped else None, side)

    def augmented(self, pixels: Tensor) -> Tensor:
        if self.augmentation.startswith("resized_crop"):
            pixels = resized_crop(pixels, self.side)
        if self.augmentation.startswith("crop"):
            pixels = padded_crop(pixels)
        return self.plain(flip(pixels) if self.augmentation.endswith("flip") else pixels)

    def plain(self, pixels: Tensor) -> Tensor:
        seen = centre_crop(pixels, self.crop) if self.crop else pixels
        # One copy both converts and reorders them. Then whole lines are standardised at a time.
        last = torch.empty(seen.permute(0, 2, 3, 1).shape, device=seen.device)
        torch.stack(seen.unbind(1), dim=3, out=last)
        mean, deviation = (
            m.expand(last.shape[2:]).contiguous() for m in (self.mean, self.deviation)
        )
        return last.sub_(mean).div_(deviation).permute(0, 3, 1, 2)


def _moments(feed: Feed) -> dict[str, Tensor]:
    """By channel, from histograms, so that the images are never all held as floats."""
    counts = torch.stack(
        [
            torch.stack([channel.flatten().bincount(minlength=256) for channel in pixels.unbind(1)])
            for pixels, _ in feed.in_order()
        ]
    ).sum(0)
    shares = counts / counts.sum(1, keepdim=True)  # (channels, 256)
    levels = torch.arange(256.0, device=shares.device)
    mean = shares @ levels
    deviation = (shares * (levels - mean[:, None]) ** 2).sum(1).sqrt().clamp_min(1)
    return {"mean": mean, "deviation": deviation}
