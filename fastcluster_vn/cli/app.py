"""The subcommands and their options."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .imports import import_sklearn
from .methods import METHODS, method_name, split_arguments
from .targets import check_targets

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})


@dataclass
class Options:
    """What the subcommands that read a table have in common."""

    columns: list[str] | None = None
    exclude: list[str] | None = None
    prepare: bool = True
    metric: str | None = None
    k: int | None = None
    seed: int = 0
    json: bool = False
    verbose: bool = False
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    dates: str | None = None
    missing: list[str] | None = None
    text: list[str] | None = None

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Options":
        options = cls(**{f.name: given[f.name] for f in fields(cls) if f.name in given})
        options.metric = options.metric and options.metric.lower()
        return options


def _reading(help: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel="Reading the file")


def _writing(help: str, *names: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Output")


Texts = list[str] | None
K = Annotated[int | None, Option("-k", min=1, help="The number of clusters; by default, chosen.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same clusters.")]
Metric = Annotated[
    str | None,
    Option(help="euclidean, manhattan, cosine, gower, geo (degrees), precomputed, and more."),
]
Columns = Annotated[Texts, Option(metavar="A,B", help="Cluster by these columns only.")]
Exclude = Annotated[Texts, Option(metavar="A,B", help="Do not cluster by these columns.")]
Prepare = Annotated[bool, Option(help="Fill, scale and encode the columns as the method needs.")]
Out = Annotated[Path | None, _writing("Write the rows and their cluster: CSV, Excel or Parquet.")]
Report = Annotated[Path | None, _writing("Write an interactive HTML report.")]
Json = Annotated[bool, _writing("Print the results as JSON.", "--json")]
Verbose = Annotated[bool, _writing("Log each step on standard error.", "--verbose")]
Sep = Annotated[str | None, _reading("The separator: a character, 'tab' or 'space'.")]
Decimal = Annotated[str | None, _reading("The decimal mark, '.' or ','.")]
Encoding = Annotated[str | None, _reading("For text that is not Unicode, such as cp1252.")]
Sheet = Annotated[str | None, _reading("The name or number of a workbook's sheet.")]
Header = Annotated[bool | None, _reading("Whether the columns have names.", "--header/--no-header")]
Dates = Annotated[str | None, _reading("day-first or month-first.")]
Missing = Annotated[Texts, _reading("A value that stands for no value.", metavar="VALUE")]
Text = Annotated[Texts, _reading("Columns that hold categories.", metavar="A,B")]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(metadata.version("fastcluster_vn"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Exact, fast clustering: from a table to clusters that you can see and understand."""


@app.command(context_settings={"ignore_unknown_options": True})
def cluster(
    context: typer.Context,
    file: Annotated[
        list[str], Argument(metavar="FILE", help="CSV, TSV, gzip, Parquet, Excel or .npy.")
    ],
    method: Annotated[str | None, Option(help=f"{', '.join(METHODS)}. Default: kmeans.")] = None,
    k: K = None,
    metric: Metric = None,
    columns: Columns = None,
    exclude: Exclude = None,
    prepare: Prepare = True,
    seed: Seed = 0,
    scheduler: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="Cluster a folder of Parquet files on this Dask cluster, or on 'threads' here, "
            "without loading it.",
        ),
    ] = None,
    out: Out = None,
    report: Report = None,
    save: Annotated[Path | None, _writing("Save the model, for predict.")] = None,
    json: Json = False,
    verbose: Verbose = False,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
    dates: Dates = None,
    missing: Missing = None,
    text: Text = None,
) -> None:
    """Find the clusters in a table, and explain them.

    Any parameter of the method is an option too: --method dbscan --eps 0.5 --min-samples 10
    """
    from .source import start_reading

    (path, parameters), options = split_arguments(file), Options.of(context.params)
    method = method and method_name(method)
    if scheduler:
        from .scheduler import run as run_on

        return run_on(path, scheduler, method, parameters, options, out, report, save)
    check_targets([path], out=out, report=report, save=save)
    reading = start_reading(path, options, method)
    from .cluster import run

    run(reading, method, parameters, options, out, report, save)


@app.command()
def predict(
    context: typer.Context,
    model: Annotated[Path, Argument(help="A file from cluster --save.")],
    file: Annotated[Path, Argument(help="A table with the model's columns.")],
    out: Out = None,
    json: Json = False,
    verbose: Verbose = False,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
    dates: Dates = None,
    missing: Missing = None,
) -> None:
    """Label new rows with a saved model. Without --out, they are printed."""
    import_sklearn()
    from .predict import run

    run(model, file, Options.of(context.params), out)


@app.command()
def compare(
    context: typer.Context,
    file: Path,
    method: Annotated[Texts, Option(metavar="A,B", help="Run only these, at any size.")] = None,
    k: K = None,
    metric: Metric = None,
    columns: Columns = None,
    exclude: Exclude = None,
    prepare: Prepare = True,
    seed: Seed = 0,
    json: Json = False,
    verbose: Verbose = False,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
    dates: Dates = None,
    missing: Missing = None,
    text: Text = None,
) -> None:
    """Run the methods that suit a table, and rank them by score and time."""
    from .source import start_reading

    methods = [method_name(name) for names in method or () for name in names.split(",")]
    options = Options.of(context.params)
    reading = start_reading(file, options)
    from .compare import run

    run(reading, methods, options)


@app.command()
def demo(report: Report = None) -> None:
    """Cluster the wines that ship with scikit-learn. Nothing is downloaded."""
    from .demo import run

    run(report)


@app.command()
def movielens(
    folders: Annotated[
        list[Path], Argument(metavar="FOLDER...", help="Unpacked MovieLens downloads.")
    ],
    k: Annotated[
        list[int] | None, Option("-k", min=1, help="Clusters; repeat it. Default: 30 and 50.")
    ] = None,
    user: Annotated[int | None, Option(metavar="ID", help="Show this user's ratings.")] = None,
    init: Annotated[
        str, Option(help="k-means++, random, random-partition or strided.")
    ] = "k-means++",
    seed: Seed = 0,
    report: Report = None,
) -> None:
    """Cluster MovieLens users by their mean rating in each genre."""
    import_sklearn()
    from .movielens import run

    run(folders, list(dict.fromkeys(k or (30, 50))), user, init, seed, report)
