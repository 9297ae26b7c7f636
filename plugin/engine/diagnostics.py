"""A report for a bug tracker or an IT desk. It holds no password, no home folder, and no folder of the user's data."""

import os
import platform
import shutil
from contextlib import suppress
from pathlib import Path

from qgis.core import Qgis, QgsProcessingFeedback
from qgis.PyQt.QtCore import QT_VERSION_STR

from ... import __version__
from ...core.results.schema import without_folders, without_passwords
from . import process
from .interpreters import built_environment, engine_folder, find_engine, named_python, probe, qgis_python
from .launcher import run_command
from .process import EngineError
from .pytorch import find_card
from .support import package_names
from .wheels import proxy_variables


def diagnose() -> str:
    """Describe this computer, try each interpreter and the engine, and add what children last printed."""
    history = [without_folders(line) for line in process.recent_output]
    folder = engine_folder()
    existing = next((path for path in (folder, *folder.parents) if path.exists()), Path.home())
    lines = [
        f"Colony Count {__version__}",
        f"QGIS {Qgis.version()}, Qt {QT_VERSION_STR}, Python {platform.python_version()}, {platform.platform()}",
        f"Engine folder (programs must be allowed to run here): {folder}",
        f"  {shutil.disk_usage(existing).free / 1e9:.1f} GB free; writable: {os.access(existing, os.W_OK)}",
        f"Proxy: {proxy_variables().get('https_proxy', 'none')}",
    ]
    if os.name == "nt":
        system = Path(os.environ["SYSTEMROOT"]) / "System32"
        present = all((system / name).exists() for name in ("vcruntime140_1.dll", "msvcp140.dll"))
        lines.append(f"Microsoft Visual C++ runtime: {'present' if present else 'MISSING'}")
    with suppress(EngineError):
        card = find_card()
        lines.append(f"{card.name}: compute capability {card.capability}, driver {card.driver}")
    probe.cache_clear()
    built = built_environment()
    for role, python in {"Named": named_python(), "Built": built and built[0], "QGIS's": qgis_python()}.items():
        lines.append(f"{role} Python: {python.path if python else 'none'}")
        try:
            if python:
                facts = probe(python)
                lacking = package_names([*facts.broken, *facts.missing]) or "nothing"
                lines.append(f"  {facts.abi}; pip: {facts.pip}; lacks {lacking}")
        except EngineError as error:
            lines.append(f"  {error}")
    try:
        engine = find_engine()
        doctor = run_command(engine, ["doctor"], QgsProcessingFeedback()).results[0] if engine else {}
        lines += [
            "Engine:" if engine else "Engine: not set up",
            *(f"  {key}: {doctor[key]}" for key in doctor if key != "event"),
        ]
    except EngineError as error:
        lines.append(f"Engine: {error}")
    report = without_passwords("\n".join([*lines, "Recent output:", *(f"  {line}" for line in history)]))
    # On Windows, Qt writes the home folder with the other slashes.
    return report.replace(str(Path.home()), "~").replace(Path.home().as_posix(), "~")
