"""The `calibrant` command. Each subcommand imports what it needs, so that `--help` is quick."""

import sys
import warnings
from typing import NoReturn

import typer

import calibrant
from calibrant.cli import audit, calarena, calibrate, check, evaluate, gp, study, toy
from calibrant.errors import InputError, NumericalFailure, reason
from calibrant.runtime.progress import show_progress
from calibrant.runtime.startup import collect_garbage_less, need_no_compiler
from calibrant.store.files import explaining_storage_faults

app = typer.Typer(
    help=calibrant.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    evaluate.score,
    evaluate.compare,
    calibrate.fit,
    calibrate.apply,
    calarena.calarena,
    gp.gp,
    toy.toy,
    study.run,
    audit.doctor,
    audit.plan,
    study.fetch,
    audit.status,
    audit.report,
    audit.explain,
    audit.rerun,
    audit.verify,
    audit.keep,
    check.check,
):
    app.command()(command)
app.command("list")(study.list_registered)
app.command(hidden=True)(study.job)


def main() -> None:
    collect_garbage_less()
    need_no_compiler()
    show_progress()
    warnings.formatwarning = lambda message, *_, **__: f"calibrant: warning: {message}\n"
    # GPyTorch draws this as it is imported, and a user can do nothing about it.
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
    try:
        with explaining_storage_faults():
            app(prog_name="calibrant")
    except MemoryError as error:
        _stop(2, f"out of memory ({reason(error)}). Give fewer rows or methods.")
    except InputError as error:
        _stop(2, error)
    except NumericalFailure as error:
        _stop(1, f"the fit broke down: {error}")


def _stop(status: int, cause: object) -> NoReturn:
    print(f"calibrant: {cause}", file=sys.stderr)
    sys.exit(status)
