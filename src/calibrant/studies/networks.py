"""From a block of networks to its results: calibrated, averaged, or under MC dropout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from calibrant.config import published_networks as published
from calibrant.config.choices import Choice, choose, configure, method_labels
from calibrant.config.schema import Search, Training
from calibrant.errors import InputError, within
from calibrant.registry.catalogue import Catalogue, Entry
from calibrant.settings import Named, split_name
from calibrant.studies.runs import Result, Run
from calibrant.studies.shifts import predicting

SCHEDULE = "calibrant.training.schedule.Schedule"
SEARCHED = "searched"  # stands for a setting until the search has chosen it


@dataclass(frozen=True)
class NetworkRuns:
    """A block's networks on one data set."""

    block: Training
    data: Run
    recipe: str
    catalogue: Catalogue

    def results(self) -> Iterator[Result]:
        block = self.block
        for backbone, loss in product(block.backbones, block.losses):
            networks = [self._network(backbone, loss, seed) for seed in block.seeds]
            choices = self._calibrators(networks[0].methods["backbone"].name)
            for network in networks:
                labels = self._labels(network)
                yield Result(network, "logits.parquet", labels | {"method": "uncalibrated"})
                yield from calibrated(network, choices, labels, self.recipe)
                yield from self._under_dropout(network)
            for members in block.ensembles:
                yield from self._ensembles(networks, members)

    def _calibrators(self, backbone: str) -> list[Choice]:
        named: list[Named] = []
        for name, given in map(split_name, self.block.calibrators):
            start: dict[str, Any] = {}
            if self.block.published and given.get("recipe", self.recipe) == "thesis":
                start |= published.published_calibrator(self.data.label, backbone, name)
            if "stages" in given:  # the published checkpoint is an epoch of the published stages
                start.pop("checkpoint", None)
            named.append(start | given | {"name": name})
        choices = calibrators(named, self.recipe, self.catalogue)
        if choices and not self.block.validation:
            raise InputError(
                "calibrators need held-out rows. Set `validation` to a number of images."
            )
        return choices

    def _labels(self, network: Run) -> dict[str, Any]:
        names = {role: network.methods[role].name for role in ("backbone", "loss")}
        labels = {"dataset": self.data.label, "task": "classification", "seed": network.replicate}
        return labels | names | {"recipe": network.methods["training"].settings["recipe"]}

    def _network(self, named_backbone: Named, named_loss: Named, seed: int) -> Run:
        network = self._plain(named_backbone, named_loss, seed, self.block.validation)
        if self.block.search:
            with within("search"):
                network = self._searched(network, named_loss, self.block.search)
        # An ensemble's members are jobs of their own, so that they train side by side.
        return replace(network, group=network.label) if self.block.ensembles else network

    def _plain(self, named_backbone: Named, named_loss: Named, seed: int, held_out: Any) -> Run:
        dataset = self.data.label
        backbone, weights = self._backbone(named_backbone)
        loss = self._loss(named_loss, backbone)
        if loss.entry.family == "validation" and not held_out:
            raise InputError(f"{loss.name} needs held-out rows. Set `validation`.")
        if loss.entry.family == "dropout":
            _require_dropout(backbone, loss.name)
        if held_out == "published":
            held_out = published.published_validation(dataset)
        with within("training"):
            training = self._training(backbone, bool(weights))
        group = f"{dataset}-{backbone.name}-{loss.name}"
        methods = {"backbone": backbone, "loss": loss, "training": training}
        options = {"validation": held_out} | ({"pretrained": weights} if weights else {})
        aids = {"weights": Run("weights", weights, weights, None, {}, {"model": weights})}
        label = f"{group}-seed{seed}"
        return Run(
            "train", label, group, self.data, methods, options, seed, aids=aids if weights else {}
        )

    def _backbone(self, named: Named) -> tuple[Choice, str]:
        """With the timm name of the weights that it starts from, or ""."""
        name, given = split_name(named)
        wanted = given.pop("pretrained", None)
        backbone = choose(self.catalogue, "backbone", given | {"name": name})
        weights = backbone.entry.weights
        if wanted is None:
            by_protocol = self.block.published and published.is_fine_tuned(self.data.label)
            wanted = bool(weights) and ("." in name or by_protocol)
        if not isinstance(wanted, bool):
            raise InputError(
                f"{name}: pretrained is true or false. To choose the weights, use their timm name "
                "as the backbone, such as resnet18.a1_in1k."
            )
        if wanted and not weights:
            raise InputError(f"{name} has no pretrained weights. Remove `pretrained`.")
        return backbone, weights if wanted else ""

    def _loss(self, named: Named, backbone: Choice) -> Choice:
        if not self.block.published:
            return choose(self.catalogue, "loss", named)
        dataset, (name, given) = self.data.label, split_name(named)
        start = published.published_loss(dataset, backbone.name, _drops(backbone), name)
        if self.catalogue.find("loss", name).family == "mixup":
            start |= published.published_alpha(dataset)
        return choose(self.catalogue, "loss", given | {"name": name}, **start)

    def _training(self, backbone: Choice, pretrained: bool) -> Choice:
        given, start = self.block.training, {}
        recipe = given.get("recipe", self.recipe)
        if recipe == "tuned" and given.keys() & published.STEP_DECAY:
            raise InputError("the tuned recipe has no `decay`. Remove it, or set `recipe: thesis`.")
        if self.block.published:
            start = published.published_training(
                self.data.label, backbone.entry, pretrained, recipe
            )
        if pretrained and recipe == "tuned":  # which standardises as the weights expect
            start = {key: value for key, value in start.items() if key not in ("mean", "deviation")}
        schedule = Entry(self.catalogue.sources.symbol(SCHEDULE), "training", "sgd")
        return configure(self.catalogue, schedule, start | given, recipe=self.recipe)

    def _searched(self, network: Run, named_loss: Named, search: Search) -> Run:
        """The same network, with the loss's settings left to a search (thesis 3.4.1)."""
        loss, (name, given) = network.methods["loss"], split_name(named_loss)
        grid = {k: v for k, v in search.grid_of(name).items() if k not in given}
        if not grid:
            return network
        backbone_name, settings = split_name(search.backbone)
        if _drops(network.methods["backbone"]):
            settings["dropout"] = search.dropout
        trials = []
        for values in product(*grid.values()):
            tried = given | dict(zip(grid, values, strict=True)) | {"name": name}
            trials.append(
                self._plain(settings | {"name": backbone_name}, tried, 1, search.validation)
            )
        trials = list({trial.id: trial for trial in trials}.values())
        candidates = [{key: t.methods["loss"].settings[key] for key in grid} for t in trials]
        label = f"{self.data.label}-{name}-search"
        options = {"candidates": candidates, "tolerance": search.tolerance}
        chooser = Run("search", label, label, trials[0], {}, options, siblings=tuple(trials[1:]))
        left_open = replace(
            loss,
            settings=loss.settings | dict.fromkeys(grid, SEARCHED),
            changed={key: value for key, value in loss.changed.items() if key not in grid},
        )
        methods, aids = network.methods | {"loss": left_open}, network.aids | {"search": chooser}
        return replace(network, methods=methods, aids=aids)

    def _under_dropout(self, network: Run) -> Iterator[Result]:
        passes, backbone = sorted(set(self.block.mc_dropout)), network.methods["backbone"]
        if not passes:
            return
        _require_dropout(backbone, "mc_dropout")
        run = predicting(network, "mc_dropout", passes=passes)
        labels = self._labels(network) | {"method": "mc_dropout"}
        for count in passes:
            yield Result(run, f"passes-{count}.parquet", labels, {"passes": count})

    def _ensembles(self, networks: Sequence[Run], members: int) -> Iterator[Result]:
        """Of each `members` consecutive seeds."""
        if members > len(networks):
            raise InputError(
                f"an ensemble of {members} needs as many seeds, and there are {len(networks)}. "
                f"Set `seeds: 1-{members}`."
            )
        for start in range(0, len(networks) - members + 1, members):
            first, *others = networks[start : start + members]
            label = f"{first.label}-ensemble{members}"
            run = Run("ensemble", label, first.group, first, {}, siblings=tuple(others))
            labels = self._labels(first) | {"method": "ensemble"}
            yield Result(run, "logits.parquet", labels, {"members": members})


def calibrators(named: list[Named], recipe: str, catalogue: Catalogue) -> list[Choice]:
    choices = [choose(catalogue, "calibrator", each, recipe=recipe) for each in named]
    # Every network is scored as it stands, from its own logits.
    return [choice for choice in choices if choice.name != "uncalibrated"]


def calibrated(
    network: Run, choices: list[Choice], labels: dict[str, Any], recipe: str, **further: Choice
) -> Iterator[Result]:
    for choice in choices:
        label = f"{network.label}-{choice.name}"
        run = Run("calibrate", label, network.group, network, {"method": choice} | further)
        yield Result(run, "logits.parquet", labels | method_labels(choice, recipe))


def _drops(backbone: Choice) -> bool:
    return bool(backbone.settings.get("dropout"))


def _require_dropout(backbone: Choice, method: str) -> None:
    if not _drops(backbone):
        raise InputError(
            f"{method}: {backbone.name} has no dropout, so every pass would be the same. "
            f"Give it some, as in {{name: {backbone.name}, dropout: 0.3}}."
        )
