"""The `colonycount` command, and how each way of ending becomes a message and an exit status."""

import gc
import importlib.util
import io
import os
import signal
import sys

import click

from .. import __version__
from ..core.errors import ColonyCountError
from . import windows_arguments
from .console import Console

_COMMANDS = (
    "count",
    "stitch",
    "transects",
    "info",
    "list",
    "zones",
    "check",
    "review",
    "draft",
    "survey",
    "compare",
    "report",
    "export",
    "import-labels",
    "suggest",
    "train",
    "evaluate",
    "video",
    "doctor",
    "demo",
)


class _Commands(click.Group):
    """Imports a command only when it is asked for, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return importlib.import_module(f".{cmd_name.replace('-', '_')}", __package__).command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="Colony Count")
def commands() -> None:
    """Count animals in aerial mosaics and in video."""


def main() -> None:
    """Run the command line and exit: 0 done, 1 failed, 2 wrong usage."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Unwinding, rather than dying, removes the half-made files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _forget_other_gdal()
    # Otherwise importing ONNX Runtime leaves a device id and a queue of reports in the user's home folder.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    # Threads that spin while they wait take the cores from each other as soon as another program runs.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # pyogrio imports these wherever they are installed, as they are beside QGIS: a third of our start-up, for nothing.
    sys.modules.update({name: None for name in ("geopandas", "pandas") if name not in sys.modules})  # type: ignore[misc]
    arguments = windows_arguments.expand(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:]
    console = Console(as_json="--json" in sys.argv)
    try:
        with console:
            status = commands.main(
                arguments, "colonycount", standalone_mode=False, windows_expand_args=False, obj=console
            )
    except click.ClickException as error:
        console.error(error.format_message()) if console.as_json else error.show()
        status = error.exit_code
    except ColonyCountError as error:
        console.error(str(error), code=error.code)
        status = 1
    except OSError as error:
        # A file that is locked or forbidden is no fault of the program's, wherever it is met.
        if not error.filename:
            raise
        console.error(f"{error.filename} cannot be used ({error.strerror}). Check its permissions, and close it.")
        status = 1
    except MemoryError:
        console.error("The computer ran out of memory. Close other programs, or count with --block-tiles 2.")
        status = 1
    except click.Abort:
        console.error("Stopped before the end. Nothing half made was kept.")
        status = 1
    if status and sys.platform == "win32":
        for explanation in windows_arguments.too_long(arguments):
            console.error(explanation)
    # Otherwise Python searches every loaded module for garbage on its way out.
    gc.freeze()
    sys.exit(status or 0)


def _forget_other_gdal() -> None:
    """Drop the settings of another GDAL, as a shell opened from QGIS has. Wheels bring their own data."""
    rasterio = importlib.util.find_spec("rasterio")
    if rasterio and rasterio.origin and os.path.isdir(os.path.join(os.path.dirname(rasterio.origin), "proj_data")):
        for name in ("PROJ_DATA", "PROJ_LIB", "GDAL_DATA", "GDAL_DRIVER_PATH"):
            os.environ.pop(name, None)
