"""The layout, the packages that users install, and the plugin repository's rules."""

import ast
import configparser
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
import tomllib
from pytest import approx

import colonycount
from support import ROOT
from support.pythons import conda_create

MAKE_ZIP = [sys.executable, ROOT / "tools" / "make_zip.py"]
PUBLISHER = [
    "--email=a@example.org",
    *(f"--{key}=https://example.org/a%20{key}" for key in ("homepage", "repository", "tracker")),
]
MAY_IMPORT = {
    "cli": {"cli", "training", "core"},
    "training": {"training", "core"},
    "core": {"core"},
    "plugin": {"plugin", "core"},
}


def imports(path):
    """Yield the top-level name of each import, and whether it is one of this package's folders."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((alias.name.partition(".")[0], False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            if parts := [*base, *(node.module.split(".") if node.module else [])]:
                yield parts[0], bool(node.level)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_one_way(folder):
    found = {pair for path in (ROOT / folder).rglob("*.py") for pair in imports(path)}
    outside = {name for name, ours in found if not ours} - sys.stdlib_module_names
    assert {name for name, ours in found if ours} == MAY_IMPORT[folder]
    assert outside == {"qgis"} if folder == "plugin" else not outside & {"qgis", "PyQt5", "PyQt6"}


def test_the_plugin_takes_only_the_schema_from_the_engine():
    sources = [path.read_text(encoding="utf-8") for path in (ROOT / "plugin").rglob("*.py")]
    taken = {line for text in sources for line in re.findall(r"from \.+(core\S*) import (\w+)?", text)}
    assert {module if name != "schema" else f"{module}.schema" for module, name in taken} == {"core.results.schema"}
    for path in (ROOT / "core" / "results" / "schema").glob("*.py"):
        assert {name for name, ours in imports(path) if not ours} <= sys.stdlib_module_names
        assert "from .." not in path.read_text(encoding="utf-8")


def test_only_the_store_opens_a_results_file():
    sources = {
        path.relative_to(ROOT): path.read_text(encoding="utf-8")
        for name in MAY_IMPORT
        for path in (ROOT / name).rglob("*.py")
    }
    folders = {
        path.parent.as_posix()
        for path, text in sources.items()
        if re.search(r"transaction import|sqlite3\.connect", text)
    }
    assert folders == {"core/io", "core/results/store"}


def test_every_thorough_test_exists():
    lines = (ROOT / "tests" / "thorough.txt").read_text(encoding="utf-8").splitlines()
    listed = {line.partition("[")[0] for line in lines if line and not line.startswith("#")}
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert listed - set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE)) == set()


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [
        path.parent.relative_to(ROOT)
        for name in ("cli", "core", "training")
        for path in (ROOT / name).rglob("__init__.py")
    ]
    assert {".".join(("colonycount", *folder.parts)) for folder in found} <= set(listed)


@pytest.mark.slow
def test_a_wheel_and_a_git_install_count_without_torch(mosaic, wheels, count, tmp_path):
    source, python = tmp_path / "a-checkout", tmp_path / "venv" / "bin" / "python"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "dist", "demo", "runs", "*.egg-info", "__pycache__")
    )
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def call(*arguments, cwd=tmp_path, **more):
        return subprocess.run(
            arguments, cwd=cwd, env=variables | more, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    for arguments in (
        ["init", "-q"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-qm", "t"],
    ):
        call("git", *arguments, cwd=source)
    call(sys.executable, "-m", "venv", "venv")
    call(python, "-m", "pip", "wheel", "--quiet", "--no-deps", source)
    for package in (next(tmp_path.glob("colonycount-*.whl")), f"git+{source.as_uri()}"):
        call(python, "-m", "pip", "install", "--quiet", "--no-compile", "--find-links", wheels.as_uri(), package)
        # As in a shell that was opened from QGIS.
        output = call(
            python.with_name("colonycount"), "count", mosaic, "--json", PROJ_DATA=str(tmp_path), GDAL_DATA=str(tmp_path)
        )
        (result,) = (event for event in map(json.loads, output.splitlines()) if event["event"] == "result")
        assert result["abundance"] == approx(count(mosaic).abundance, rel=1e-4)
        assert "torch" not in call(python, "-m", "pip", "list")
        call(python, "-m", "pip", "uninstall", "--quiet", "--yes", "colonycount")


def test_counting_on_a_cpu_never_imports_torch(mosaic, tmp_path):
    script = "import sys, colonycount; colonycount.count(sys.argv[1]); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, mosaic], cwd=tmp_path).returncode == 0


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zip")
    subprocess.run([*MAKE_ZIP, folder / "colonycount.zip", *PUBLISHER], check=True)
    zipfile.ZipFile(folder / "colonycount.zip").extractall(folder / "plugins")
    return folder / "plugins" / "colonycount"


def test_the_zip_meets_the_repositorys_rules(unpacked):
    assert (unpacked.parents[1] / "colonycount.zip").stat().st_size <= 25_000_000
    assert os.listdir(unpacked.parent) == ["colonycount"]
    files = [path for path in unpacked.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} <= {".py", ".txt", ".md", ".qml", ".html", ".xml", ".svg", ".ccmodel", ""}
    assert "GNU GENERAL PUBLIC LICENSE" in (unpacked / "LICENSE").read_text()
    parser = configparser.ConfigParser()
    parser.read(unpacked / "metadata.txt")
    metadata = dict(parser["general"])
    assert all(
        metadata[key]
        for key in [
            "description",
            "qgisminimumversion",
            "author",
            "email",
            "about",
            "tracker",
            "repository",
            "homepage",
        ]
    )
    assert metadata["version"] == colonycount.__version__ and "plugin" not in metadata["name"].lower()
    assert (unpacked / metadata["icon"]).exists() and metadata["tracker"] == "https://example.org/a%20tracker"


def test_no_address_is_made_up_and_a_zip_for_upload_needs_them_all(tmp_path):
    assert not re.search("@|://", (ROOT / "metadata.txt").read_text(encoding="utf-8"))
    done = subprocess.run([*MAKE_ZIP, tmp_path / "a.zip", *PUBLISHER[:3]], capture_output=True, text=True)
    assert done.returncode and done.stderr.endswith("for: tracker.\n") and not os.listdir(tmp_path)


@pytest.mark.slow
def test_the_plugin_is_imported_by_python_3_9(unpacked, tmp_path):
    python = conda_create(tmp_path / "python", "python=3.9") / "bin" / "python"
    script = ROOT / "tests" / "support" / "import_plugin.py"
    imported = subprocess.check_output([python, "-I", "-B", script, unpacked.parent], text=True).splitlines()
    assert len(imported) == len(list(unpacked.glob("plugin/**/*.py"))) - 1


def test_the_plugin_calls_nothing_newer_than_python_3_9(unpacked):
    # Importing shows only what runs at the top of a module, and ruff knows syntax but not the standard library.
    files = [unpacked / "__init__.py", unpacked / "plugin", unpacked / "core" / "results" / "schema"]
    done = subprocess.run(["vermin", "--target=3.9-", "--violations", *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_bandit_finds_nothing(unpacked):
    done = subprocess.run(
        [sys.executable, "-m", "bandit", "--quiet", "--recursive", unpacked], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_detect_secrets_finds_nothing(unpacked):
    done = subprocess.run(
        [sys.executable, "-m", "detect_secrets", "scan", "--all-files", "--no-verify", "."],
        cwd=unpacked,
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout)["results"] == {}
