"""Write the ZIP that QGIS installs: `python tools/make_zip.py dist/colonycount.zip`.

The plugin repository also wants an email address and three live links. The project has none of its own, so whoever
publishes it gives theirs.
"""

import argparse
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FILES = (
    "__init__.py",
    "__main__.py",
    "LICENSE",
    "README.md",
    "requirements.txt",
    "requirements-torch.txt",
    "requirements-video.txt",
)
FOLDERS = ("plugin", "cli", "training", "core", "resources")
_LINK = r"https?://[^\s/@]+(/\S*)?"
ADDRESSES = {"email": r"[^\s@]+@[^\s@]+", "homepage": _LINK, "repository": _LINK, "tracker": _LINK}


def make_zip(path: Path, addresses: Mapping[str, str] | None = None) -> Path:
    """Pack the plugin under one folder named `colonycount`, with any of the `ADDRESSES` added to its metadata."""
    files = [ROOT / name for name in FILES] + [file for name in FOLDERS for file in sorted((ROOT / name).rglob("*"))]
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            if file.is_file() and file.suffix != ".pyc" and not file.name.startswith("."):
                archive.write(file, "colonycount" / file.relative_to(ROOT))
        # The repository reads the file with configparser, to which a lone per cent sign is an error.
        added = "".join(f"{key}={value.replace('%', '%%')}\n" for key, value in (addresses or {}).items())
        metadata = (ROOT / "metadata.txt").read_text(encoding="utf-8") + added
        entry = zipfile.ZipInfo.from_file(ROOT / "metadata.txt", "colonycount/metadata.txt")
        archive.writestr(entry, metadata, zipfile.ZIP_DEFLATED)
    return path


def main() -> None:
    """Read the options, and write the ZIP."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    for key in ADDRESSES:
        parser.add_argument(f"--{key}")
    options = vars(parser.parse_args())
    addresses = {key: options[key] for key in ADDRESSES if options[key] is not None}
    wrong = [key for key, form in ADDRESSES.items() if not re.fullmatch(form, addresses.get(key, ""))]
    if addresses and wrong:
        parser.error(f"The plugin repository needs a whole address, with no password, for: {', '.join(wrong)}.")
    print(make_zip(options["path"], addresses))


if __name__ == "__main__":
    main()
