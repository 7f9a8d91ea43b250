"""`calarena`: our calibrators and plug-ins on CalArena's benchmarks."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from calibrant.cli import options
from calibrant.runtime.progress import logger


def calarena(
    file: Annotated[Path, Argument(metavar="FILE", help="A benchmark, such as cv-binary.h5.")],
    methods: Annotated[str, Option(metavar="A,B|all", help="The calibrators to run.")] = "gpcal",
    settings: options.Settings = None,
    seed: options.Seed = 0,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The folder to write to. Default: results/BENCHMARK."),
    ] = None,
) -> None:
    """Run calibrators on one of CalArena's files. The results are written in its format."""
    from calibrant.data.logits.calarena import experiments_in
    from calibrant.experiments.calarena import run_benchmark, standing
    from calibrant.experiments.methods import assigned, chosen_methods, factories
    from calibrant.registry.code_hash import code_hash
    from calibrant.report.comparison.folder import ResultsFolder
    from calibrant.runtime.digest import digest
    from calibrant.store.files import checksum

    asked = options.listed(methods) or ["gpcal"]
    catalogue, names = chosen_methods(asked, "tuned")
    given = assigned(names if "all" in asked else asked, settings or [], to_all=False)
    makers = factories(catalogue, given, "tuned", seed)
    experiments, path = experiments_in(file), out or Path("results", file.stem)
    ResultsFolder(path, [file], bool(out)).require(*(f"{method}.csv" for method in makers))
    for method, make in makers.items():
        code = code_hash(catalogue.sources, [catalogue.find("calibrator", method).symbol])
        notes = path / f".{method}-{digest([checksum(file), code, given[method], seed])[:10]}.json"
        results = run_benchmark(file, experiments, method, make, notes)
        content = results.to_csv(index=False, lineterminator="\n").encode()
        ResultsFolder(path, [file], bool(out)).write({f"{method}.csv": content})
        notes.unlink()
        logger.info("Wrote %d experiments: %s", len(results), path / f"{method}.csv")
    print(standing(path, experiments))
