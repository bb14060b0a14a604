"""The `morgan` command. Each command imports what it needs, so that `--help` is immediate."""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from morgan import __version__

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds everything random.")


def _table_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        _seed,
        click.option("--group", metavar="COL", help="Hold out rows with the same value of this column together."),
        click.option("--categorical", multiple=True, metavar="COL", help="Treat this column's values as labels."),
        click.option("--ignore", multiple=True, metavar="COL", help="Leave this column out."),
        click.option("--target", "targets", multiple=True, metavar="COL", help="A column to predict. Repeatable."),
        click.argument("table", type=_FILE),
    ):
        command = option(command)
    return command


def _refuse_overwriting(out: Path | None, *inputs: Path) -> None:
    if out and out.exists() and any(out.samefile(path) for path in inputs):
        raise ValueError(f"--out would overwrite the input {out}. Choose another name.")


@click.group()
@click.version_option(__version__)
def commands() -> None:
    """Predict any columns of a table from any others, with honest uncertainty."""


@commands.command()
@_table_options
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="MODEL", help="The model file to write.")
def fit(table: Path, out: Path, seed: int, **roles: Any) -> None:
    """Train on a CSV, TSV or xlsx file, and print how each column was understood."""
    from morgan import MaskedMORGAN
    from morgan.tables import atomic
    from morgan.tables.files import read_table, training_table

    _refuse_overwriting(out, table)
    with atomic.replacing(out) as scratch:
        X, y, groups = training_table(read_table(table), **roles)
        model = MaskedMORGAN(random_state=seed, verbose=sys.stderr.isatty()).fit(X, y, groups=groups)
        model.save(scratch)
    described = model.describe()
    width = max(len(name) for name in described.index)
    for name, role, meaning in described.itertuples():
        click.echo(f"{name:{width}}  {role:8}  {meaning}")


@commands.command()
@click.argument("model", type=_FILE)
@click.argument("table", type=_FILE)
@click.option("--samples", type=click.IntRange(1), metavar="N", help="Write N joint draws a row, not summaries.")
@click.option(
    "--level",
    type=click.FloatRange(0, 0.998, min_open=True),
    default=0.9,
    show_default=True,
    help="The share of values that an interval should hold.",
)
@click.option("--out", type=click.Path(path_type=Path), help="A .csv, .tsv or .xlsx file. Default: standard output.")
@_seed
def predict(model: Path, table: Path, samples: int | None, level: float, out: Path | None, seed: int) -> None:
    """Fill in the blank cells and absent columns of TABLE."""
    from morgan import load
    from morgan.analysis import answers
    from morgan.core.joint import JointModel
    from morgan.tables import atomic
    from morgan.tables.files import read_table
    from morgan.tables.writing import write_table

    _refuse_overwriting(out, model, table)
    if out and out.suffix.lower() not in ("", ".txt", ".csv", ".tsv", ".xlsx"):
        raise ValueError(f"Cannot write a {out.suffix} file. Name a .csv, .tsv or .xlsx file.")
    with atomic.replacing(out) if out else click.open_file("-", "w", "utf-8") as file:
        fitted, query = load(model), read_table(table)
        if not isinstance(fitted, JointModel):
            raise ValueError(f"{model} is a GPR model, which only Python can use.")
        if not query.columns.isin(fitted.schema_.names).any():
            raise ValueError(f"The header of {table} has none of the model's columns, {fitted.schema_.names}.")
        write_table(answers.answer(fitted, query, samples, level, seed), file, out.suffix if out else ".csv")


@commands.command()
@_table_options
@click.option("--out", required=True, type=_FOLDER, metavar="DIR", help="The folder to write.")
@click.option("--quick", is_flag=True, help="Train briefly, only to check that everything runs.")
def report(table: Path, out: Path, seed: int, quick: bool, **roles: Any) -> None:
    """Test the model on held-out rows of TABLE, and write a web page and the model."""
    from morgan.analysis.report import write_report

    _refuse_overwriting(out / "results.csv", table)
    click.echo(write_report(table, out, seed=seed, quick=quick, **roles))


@commands.command()
@click.argument("chapters", nargs=-1)
@click.option("-p", "parameters", nargs=2, multiple=True, metavar="NAME VALUE", help="Set a notebook parameter.")
@click.option("--retrain", is_flag=True, help="Train every model from nothing, and compare the verdicts.")
@click.option("--quick", is_flag=True, help="Train briefly, only to check that everything runs.")
@click.option("--update", is_flag=True, help="Write the outputs, results and checkpoints back to the checkout.")
@click.option("--out", default="_build", show_default=True, type=_FOLDER, metavar="DIR", help="The folder to write.")
@click.option("--seed", type=click.IntRange(0), help="Short for -p seed N.  [default: 0]")
def reproduce(parameters: tuple[tuple[str, str], ...], seed: int | None, **options: Any) -> None:
    """Run the book's notebooks (all, or CHAPTERS) and build the site."""
    from morgan.publishing.reproduce import reproduce as run

    click.echo(run(parameters=dict(parameters) | ({} if seed is None else {"seed": str(seed)}), **options))


def _say(kind: str, message: object) -> None:
    click.echo(f"{kind}: {' '.join(str(message).split())}", err=True)


def main(arguments: list[str] | None = None) -> int:
    """Run a command. Errors and warnings are one line each, on standard error."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
        try:
            return commands.main(arguments, "morgan", standalone_mode=False) or 0
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            return 2
        except click.ClickException as error:
            _say("Error", error.format_message())
            return 2
        except click.Abort:
            _say("Error", "interrupted.")
            return 130
        except (ValueError, OSError, RuntimeError, FloatingPointError) as error:
            _say("Error", error)
            return 1
