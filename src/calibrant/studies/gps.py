"""From a block of GPs to its fits."""

from collections.abc import Iterator
from itertools import product

from calibrant.config.choices import choose, method_labels
from calibrant.config.gp_models import require_fittable, require_suitable, shared_fit
from calibrant.config.published import for_any_table, with_published
from calibrant.config.schema import GPs, OwnTables
from calibrant.errors import within
from calibrant.registry.catalogue import Catalogue
from calibrant.settings import split_name
from calibrant.studies.runs import Result, Run


def fits(
    data: Run,
    task: str | None,
    fixed_test: bool,
    block: GPs | OwnTables,
    recipe: str,
    catalogue: Catalogue,
) -> Iterator[Result]:
    for named, inducing in product(block.models, block.inducing):
        name, given = split_name(named)
        if isinstance(block, GPs) and block.published:
            given = with_published(data.label, name, given, recipe)
        elif isinstance(block, OwnTables) and task != "classification":
            given = for_any_table(name, given)
        model = choose(catalogue, "gp", given | {"name": name}, recipe=recipe, inducing=inducing)
        require_suitable(model.entry, data.label, task)
        with within(name):
            require_fittable(model, catalogue)
        fit, predictors = shared_fit(catalogue, model)
        count = model.settings.get("inducing")
        group = f"{data.label}-{fit.name}" + (f"-m{count}" if count else "")
        labels = {"dataset": data.label, "task": task, "inducing": count}
        labels |= method_labels(model, recipe)
        for split in [1] if fixed_test else block.splits:
            label, options = f"{group}-split{split}", {"split": split}
            run = Run("gp", label, group, data, {"method": fit}, options, predictors=predictors)
            yield Result(run, f"{model.name}.parquet", labels | options)
