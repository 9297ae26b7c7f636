"""Write the ZIP that QGIS installs: `python tools/make_zip.py dist/colonycount.zip`."""

import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FILES = (
    "__init__.py",
    "__main__.py",
    "metadata.txt",
    "LICENSE",
    "README.md",
    "requirements.txt",
    "requirements-torch.txt",
    "requirements-video.txt",
)
FOLDERS = ("plugin", "cli", "training", "core", "resources")


def make_zip(path: Path) -> Path:
    """Pack the plugin under one folder named `colonycount`."""
    files = [ROOT / name for name in FILES] + [file for name in FOLDERS for file in sorted((ROOT / name).rglob("*"))]
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            if file.is_file() and file.suffix != ".pyc" and not file.name.startswith("."):
                archive.write(file, "colonycount" / file.relative_to(ROOT))
    return path


if __name__ == "__main__":
    print(make_zip(Path(sys.argv[1])))
