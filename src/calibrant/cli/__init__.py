"""The `calibrant` command. Each subcommand imports what it needs, so that `--help` is quick."""

import sys
import warnings

import typer

import calibrant
from calibrant.cli import audit, calarena, calibrate, check, evaluate, gp, study, toy
from calibrant.errors import InputError, NumericalFailure, reason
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
    warnings.formatwarning = lambda message, *_, **__: f"calibrant: warning: {message}\n"
    # GPyTorch draws this as it is imported, and a user can do nothing about it.
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
    try:
        with explaining_storage_faults():
            app(prog_name="calibrant")
    except MemoryError as error:
        print(
            f"calibrant: out of memory ({reason(error)}). Give fewer rows or methods.",
            file=sys.stderr,
        )
        sys.exit(2)
    except (InputError, NumericalFailure) as error:
        is_usage = isinstance(error, InputError)
        print(f"calibrant: {'' if is_usage else 'the fit broke down: '}{error}", file=sys.stderr)
        sys.exit(2 if is_usage else 1)
