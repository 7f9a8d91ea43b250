"""The training loop, the same for every backbone and loss."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from calibrant.errors import InputError, NumericalFailure
from calibrant.runtime.checkpointing import Checkpoints
from calibrant.runtime.progress import Reporter, logger
from calibrant.training.feed import Feed, Inputs
from calibrant.training.learner import Learner
from calibrant.training.losses import Batch

Curves = list[dict[str, float]]  # an entry for each epoch
FORGOTTEN = 1e-4  # the share of a running statistic below which a batch no longer counts


class Diverged(NumericalFailure):
    def __init__(self, curves: Curves) -> None:
        super().__init__(f"the loss was {curves[-1]['loss']} in epoch {len(curves)}")
        self.curves = curves


def train(
    learner: Learner,
    inputs: Inputs,
    training: Feed,
    held_out: Feed,
    checkpoints: Checkpoints | None = None,
) -> Curves:
    """Fit the network. From a checkpoint, it goes on exactly as if it had never stopped.

    As in the published runs, batch norm's statistics also see the clean images under mixup,
    and the thesis recipe clears the momentum every epoch.
    """
    schedule, reporter = learner.schedule, Reporter()
    if learner.loss.takes_validation and not len(held_out):
        raise InputError("this loss needs held-out rows. Set `validation` to a number of images.")
    sizes = _batch_sizes(len(training), schedule.batch_size)
    remembered = _steps_remembered(learner.network) if learner.loss.batches > 1 else 0
    order_seed = int(torch.randint(2**62, ()))
    curves: Curves = []
    done, total = 0, torch.zeros((), device=learner.device)  # of the present epoch's steps
    if saved := checkpoints and checkpoints.load():
        learner.restore(saved)
        curves, done, total = saved["curves"], saved["steps"], total + saved["total"]
        logger.info("resuming in epoch %d, after step %d", len(curves) + 1, done)

    for epoch in range(len(curves) + 1, schedule.epochs + 1):
        learner.network.train()
        if schedule.recipe == "thesis" and not done:
            learner.clear_momentum()
        shuffler = torch.Generator().manual_seed(order_seed + epoch)
        for batches in _epoch(learner, inputs, training, held_out, sizes, shuffler, done):
            total += learner.step(schedule.rate(epoch, done, len(sizes)), *batches)
            if len(sizes) - done <= remembered:  # the statistics are read only as an epoch ends
                with torch.no_grad():
                    learner.running(batches[0][0])
            done += 1
            reporter.say("epoch %d of %d, step %d of %d", epoch, schedule.epochs, done, len(sizes))
            if checkpoints and checkpoints.due():
                position = {"curves": curves, "steps": done, "total": total.item()}
                checkpoints.save(learner.state() | position)
        rate = schedule.rate(epoch, done - 1, len(sizes))
        curves.append({"epoch": epoch, "learning_rate": rate, "loss": total.item() / done})
        if not math.isfinite(curves[-1]["loss"]):
            raise Diverged(curves)
        curves[-1] |= _validation_scores(learner.network, inputs, held_out)
        done, total = 0, torch.zeros_like(total)
    return curves


@torch.no_grad()
def predict_logits(
    network: nn.Module, inputs: Inputs, feed: Feed, batch_size: int | None = None
) -> Tensor:
    """(N, K) logits in evaluation mode and float32, without augmentation."""
    network.eval()
    return torch.cat([network(inputs.plain(pixels)) for pixels, _ in feed.in_order(batch_size)])


def _batch_sizes(rows: int, size: int) -> list[int]:
    """A last row on its own joins the batch before it, since batch norm may refuse it."""
    whole, rest = divmod(rows, size)
    if rest == 1 and whole:
        return [size] * (whole - 1) + [size + 1]
    return [size] * whole + ([rest] if rest else [])


def _steps_remembered(network: nn.Module) -> float:
    """How many of the last steps, of two passes each, make up batch norm's running statistics."""
    norms = [layer for layer in network.modules() if hasattr(layer, "running_mean")]
    rates: list[float] = [getattr(layer, "momentum", 0) for layer in norms]
    if not all(rates):  # a plain mean forgets nothing
        return math.inf
    # A rate m leaves (1 − m)² ≤ exp(−2m) of the past at each step.
    return max((math.log(FORGOTTEN) / (-2 * rate) for rate in rates), default=0)


def _epoch(
    learner: Learner,
    inputs: Inputs,
    training: Feed,
    held_out: Feed,
    sizes: list[int],
    shuffler: torch.Generator,
    done: int,
) -> Iterator[list[Batch]]:
    """The batches of each step after the first `done`, from independent passes over the rows."""
    sources = [(training, inputs.augmented)] * learner.loss.batches
    if learner.loss.takes_validation:
        sources.append((held_out, inputs.plain))
    if done == len(sizes):
        return
    passes = []
    for feed, _ in sources:
        repeated = len(feed) * math.ceil(len(training) / len(feed))  # to cover an epoch
        order = torch.randperm(repeated, generator=shuffler)[: len(training)] % len(feed)
        passes.append(feed.batches(order.split(sizes)[done:]))
    for batches in zip(*passes, strict=True):
        yield [(view(x), y) for (_, view), (x, y) in zip(sources, batches, strict=True)]


def _validation_scores(network: nn.Module, inputs: Inputs, held_out: Feed) -> dict[str, float]:
    """Without `calibrant.metrics`, or an edit to a metric would retrain every network."""
    if not len(held_out):
        return {}
    logits = predict_logits(network, inputs, held_out)
    confidence, predicted = logits.softmax(1).max(1)
    return {
        "val_loss": cross_entropy(logits, held_out.labels).item(),
        "val_accuracy": (predicted == held_out.labels).float().mean().item(),
        "val_confidence": confidence.mean().item(),
    }
