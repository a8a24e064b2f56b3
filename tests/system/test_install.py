"""The installed product, outside the checkout. Each environment borrows the dependencies already installed here."""

import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from audit_pipeline.assets.graph import STEPS
from tests.manual import example_arguments
from tests.records import as_page, varied_ads
from tests.support import ROOT, adaudit, saved
from tests.system.servers import asset_states, serving

PARTS = ("audit_pipeline", "assets", "expectations")
MANUAL = (ROOT / "docs/install.md").read_text(encoding="utf-8")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    for part in PARTS:
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "requirements.lock"):
        shutil.copy(ROOT / name, folder)
    return folder


def wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", source)
    (path,) = (source / "dist").glob("*.whl")
    assert f"pip install {path.name}`" in MANUAL
    packed = {name for name in zipfile.ZipFile(path).namelist() if ".dist-info/" not in name}
    written = [
        file.relative_to(source).as_posix() for part in PARTS for file in (source / part).rglob("*") if file.is_file()
    ]
    assert packed == {"audit_pipeline/" + name.removeprefix("audit_pipeline/") for name in written}
    return path


def git_url(source):
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "commit.gpgsign=false",
            *arguments,
            cwd=source,
        )
    return f"git+{source.as_uri()}"


def installed(package, environment):
    """The folder of a new environment's packages."""
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    (site,) = environment.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = ("--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed", "--no-compile")
    run(environment / "bin/python", "-m", "pip", "install", *options, package, cwd=environment)
    return site


def contents(site):
    files = [*(site / "audit_pipeline").rglob("*.*"), *site.glob("adaudit-*/entry_points.txt")]
    return {file.relative_to(site): file.read_bytes() for file in files}


def test_the_manuals_command_for_a_clone_accepts_the_lock_as_constraints(source):
    (arguments,) = re.findall(r"`python (-m pip install --constraint [^`]+)`", MANUAL)
    offline = ("--dry-run", "--no-index", "--no-build-isolation", "--force-reinstall", "--no-deps")
    assert "Would install adaudit-" in run(sys.executable, *arguments.split(), *offline, cwd=source)


def test_a_wheel_and_a_git_url_install_the_same_product_and_it_works(source, study, tmp_path):
    environment, work = tmp_path / "environment", tmp_path / "work"
    from_git = installed(git_url(source), tmp_path / "other")
    site = installed(wheel(source), environment)
    assert contents(from_git) == contents(site)
    shutil.rmtree(source)
    python, command = environment / "bin/python", environment / "bin/adaudit"
    saved(work / "ads.json", as_page(varied_ads()))
    assert str(site) in run(python, "-c", "import audit_pipeline.assets as a; print(a.__file__)", cwd=work)

    assert "5 ads from 2 known advertisers" in run(command, "run", "ads.json", cwd=work)
    adaudit(study, "bundle", "--out", work / "evidence.zip")
    assert "\nVERIFIED:" in run(command, "verify", "evidence.zip", cwd=work)
    with serving([command, *example_arguments("adaudit ui")], cwd=work) as address:
        states = asset_states(address)
    assert {states[name] for name in STEPS} == {"FRESH"}
