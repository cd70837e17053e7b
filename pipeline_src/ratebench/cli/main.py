"""The `ratebench` command."""

import argparse
import io
import json
import os
import sys
from contextlib import redirect_stderr
from importlib import metadata
from pathlib import Path
from typing import Any

from ratebench.errors import InputError, RunError
from ratebench.jobs.run_folder import state_folder
from ratebench.runtime.files import write_atomically
from ratebench.runtime.keys import PACKAGE, digest
from ratebench.runtime.launch import collect_garbage_seldom
from ratebench.runtime.provenance import COMMAND_VARIABLE

STARTER = Path(__file__).with_name("starter.yaml")
DEFAULT_CONFIGS = (Path("config.yaml"), Path("config/config.yaml"))


def main(argv: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels, in an ASCII locale
    arguments = sys.argv[1:] if argv is None else argv
    parser = _parser()
    # Only `run` has options that are not ours, and its FILE comes before them.
    ours = len(arguments)
    if arguments[:1] == ["run"] and not {"-h", "--help"} & set(arguments):
        ours = 2 if arguments[1:] and not arguments[1].startswith("-") else 1
    given = parser.parse_args(arguments[:ours])
    try:
        _dispatch(given, arguments[ours:])
    except (InputError, RunError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ratebench",
        description="Run distributed learning methods and set what they did beside theory.",
    )
    parser.add_argument("--version", action="version", version=metadata.version("ratebench"))
    commands = parser.add_subparsers(dest="command", required=True)

    def add(name: str, purpose: str, **options: Any) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, **options)

    default = f"default: {' or '.join(map(str, DEFAULT_CONFIGS))}"
    add("init", "write a starter config").add_argument("directory", type=Path, metavar="DIR")
    add(
        "run",
        "run the studies and write the report",
        usage="ratebench run [FILE] [Snakemake's options]",
        epilog="It uses all cores unless told otherwise. Other options go to Snakemake, such as "
        f"--dry-run, --cores 4 and --profile NAME ({', '.join(shipped_profiles())}).",
    ).add_argument("file", type=Path, nargs="?", metavar="FILE", help=default)
    add("check", "validate a config and estimate its cost").add_argument(
        "file", type=Path, nargs="?", metavar="FILE", help=default
    )
    add("report", "draw the report from the stored tables, and compute nothing").add_argument(
        "file", type=Path, nargs="?", metavar="FILE", help=default
    )
    add("clean", "remove the stored cells that none of the configs uses").add_argument(
        "files", type=Path, nargs="*", metavar="FILE", help=default
    )
    _add_predict_arguments(add("predict", "predict the rows of a file with a saved model"))
    return parser


def _add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "It writes one row for each row of ROWS: `predicted`, and then the `low` and `high` ends "
        "of a new observation's interval, or the probability of each class."
    )
    add = parser.add_argument
    add("model_file", type=Path, metavar="MODEL", help="a study's model.npz, or a saved estimator")
    add("rows", type=Path, metavar="ROWS", help="a table, such as CSV, Excel or Parquet")
    written = "a CSV or Parquet file (default: CSV on standard output)"
    add("-o", "--output", type=Path, default=Path("-"), metavar="OUT", help=written)
    add("--level", type=float, help="the chance that an interval holds its row (default: 0.95)")
    slow = "do not approximate a large model's intervals; this can take minutes"
    add("--exact", action="store_true", default=None, help=slow)
    add = parser.add_argument_group("how ROWS is written, where it is not detected").add_argument
    add("--encoding", metavar="NAME", help="such as cp1250")
    add("--separator", metavar="MARK", help="one character, tab or whitespace")
    add("--decimal", metavar="MARK", help="a point or a comma")
    named = "whether the first row names the columns"
    add("--header", type=str.lower, choices=["true", "false"], help=named)
    add("--skip-rows", type=int, metavar="N", help="the number of lines above the table")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _dispatch(given: argparse.Namespace, options: list[str]) -> None:
    if given.command == "init":
        return init(given.directory)
    if given.command == "run":
        return run(given.file, options)
    if given.command == "predict":
        from ratebench.cli.predict import predict

        return predict(**{name: value for name, value in vars(given).items() if name != "command"})
    if given.command == "report":
        from ratebench.jobs.reporting import redraw

        return redraw(given.file or _default_config())

    from ratebench.cli.inventory import check, clean

    if given.command == "check":
        return check(given.file or _default_config())
    return clean(given.files or [_default_config()])


def init(directory: Path) -> None:
    config = directory / DEFAULT_CONFIGS[0]
    if config.exists():
        raise InputError(f"{config} exists already; choose another folder, or remove it")
    with write_atomically(config) as file:
        file.write(STARTER.read_bytes())
    print(f"Wrote {config}. Edit it, then enter `ratebench run` in {directory}.")


def run(file: Path | None, options: list[str]) -> None:
    collect_garbage_seldom()
    import snakemake.cli

    from ratebench.cli.run import command_line
    from ratebench.config import parse_config
    from ratebench.config_file import read_config

    def located(previous: str, option: str) -> str:
        name = option.removeprefix("--profile=")
        is_profile = previous == "--profile" or name != option
        if is_profile and name in shipped_profiles() and not snakemake.cli.get_profile_dir(name):
            return option.removesuffix(name) + str(workflow_directory() / "profiles" / name)
        return option

    options = list(map(located, ["", *options], options))
    arguments = ["--snakefile", str(workflow_directory() / "Snakefile")]
    try:  # Snakemake names its profiles at each parse, and once is enough.
        with redirect_stderr(io.StringIO()) as said:
            _, parsed = snakemake.cli.parse_args(arguments + options)
    except SystemExit:
        sys.stderr.write(said.getvalue())
        raise
    # Snakemake would take a FILE that follows the options for a target, and find nothing to do.
    for target in parsed.targets:
        if file is None and Path(target).suffix in (".yaml", ".yml", ".json"):
            file = Path(target)
            options.remove(target)
    if file and parsed.configfile:
        raise InputError("give either FILE or --configfile")
    if not parsed.configfile:
        settings = read_config(file or _default_config(Path(parsed.directory or "")))
        if not parsed.config:
            parse_config(settings)
        arguments = ["--configfile", str(_as_json_file(settings)), *arguments]
    if parsed.cores is None and parsed.jobs is None:
        arguments += ["--cores", "all"]
    os.environ |= {COMMAND_VARIABLE: command_line(), "PWD": str(Path.cwd())}
    sys.argv = ["snakemake", *arguments, *options]
    snakemake.cli.main()


def _as_json_file(settings: dict[str, Any]) -> Path:
    """The settings in a form that Snakemake cannot misread."""
    text = json.dumps(settings, default=str)
    path = state_folder().absolute() / f"{digest(text)}.json"
    with write_atomically(path) as file:
        file.write(text.encode())
    return path


def workflow_directory() -> Path:
    """A wheel holds the workflow inside the package, and a checkout at its top."""
    packaged = PACKAGE / "workflow"
    return packaged if packaged.exists() else PACKAGE.parent.parent / "workflow"


def shipped_profiles() -> list[str]:
    """The profiles for batch systems. Snakemake applies `default` to every run by itself."""
    return sorted({path.name for path in workflow_directory().glob("profiles/*")} - {"default"})


def _default_config(directory: Path = Path()) -> Path:
    paths = [directory / name for name in DEFAULT_CONFIGS]
    return next((path for path in paths if path.exists()), paths[0])
