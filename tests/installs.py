"""Environments to install the package into, for the packaging and torch_npu tests."""

import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def distribution(pattern):
    """The file that `make dist` built."""
    (path,) = (ROOT / "build/dist").glob(pattern)
    return path


def run(*command, **options):
    """The command's output and error output together. It must succeed."""
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def site_packages(environment):
    return Path(sysconfig.get_path("purelib", vars={"base": environment}))


def create_environment(folder):
    """The python of a new environment that borrows our packages, since torch is large.

    It does not see our own ascend_kernels: an editable install is a .pth file, and those are
    read only in an environment's own folder.
    """
    venv.create(folder, symlinks=True, clear=True)
    (site_packages(folder) / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "bin/python"


def pip_install(python, *requirements, **options):
    """pip's whole log. It builds in isolation, as it does by default."""
    flags = ("--verbose", "--no-deps", "--ignore-installed", "--no-compile", "--no-cache-dir")
    command = (sys.executable, "-m", "pip", "--python", python, "install", *flags)
    return run(*command, *requirements, **options)
