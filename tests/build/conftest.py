import os
import shlex
import shutil
import subprocess
import sys

import pytest

from installs import ROOT
from npu import stand_in_cann

# Each logged command starts a Python. The files of a folder within these get the same options, as
# all kernel files do, so a copy keeps only a few.
ALIKE = ("csrc/cpu", "csrc/ops", "csrc/simulator", "op_host")


class Machine:
    """A copy of the sources, a stand-in CANN, and a torch and torch_npu that are only folders."""

    def __init__(self, folder):
        self.source = folder / "source"
        for name in ("csrc", "op_host", "op_kernel", "python", "tools"):
            built = shutil.ignore_patterns("*.so", "__pycache__", "*.egg-info")
            shutil.copytree(ROOT / name, self.source / name, ignore=built)
        for name in ("CMakeLists.txt", "LICENSE", "README.md", "pyproject.toml", "setup.py"):
            shutil.copy(ROOT / name, self.source)
        for name in ALIKE:
            for sources in {path.parent for path in (self.source / name).rglob("*.cpp")}:
                for path in sorted(sources.glob("*.cpp"))[1:]:
                    path.unlink()
        for path in sorted(self.source.glob("op_kernel/*/*.asc"))[2:]:
            path.unlink()
        self.home = folder / "home"
        self.cann = stand_in_cann.lay_out(folder / "cann")
        self.packages = folder / "packages"
        self.write("torch/__init__.py", "__version__ = '2.9.0'; compiled_with_cxx11_abi = bool")
        self.write("torch_npu/__init__.py", "raise ImportError('no driver')")
        self.write("torch_npu-2.9.0.dist-info/METADATA", "Name: torch_npu\nVersion: 2.9.0.post2")

    def write(self, name, text):
        path = self.packages / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def build(self, **settings):
        """Runs setup.py. The host compiler's commands too are logged instead of run."""
        # It starts once for each source file, so Python's own start is most of a build's time.
        logger = f"{sys.executable};-S;{self.cann / 'bisheng.py'}"
        launchers = [f"-DCMAKE_CXX_{tool}_LAUNCHER={logger}" for tool in ("COMPILER", "LINKER")]
        environment = {
            "PATH": os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"])),
            "HOME": str(self.home),
            "PYTHONPATH": str(self.packages),
            "ASCEND_HOME_PATH": str(self.cann),
            "CMAKE_ARGS": shlex.join([*launchers, "-DCMAKE_STRIP=true"]),
            **settings,
        }
        return subprocess.run(
            [sys.executable, "setup.py", "build_ext", "--inplace"],
            cwd=self.source,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def commands(self, suffix):
        """The logged commands that have an argument with this ending."""
        commands = stand_in_cann.logged_commands(self.cann)
        return [words for words in commands if any(word.endswith(suffix) for word in words)]


@pytest.fixture(scope="module")
def shared_machine(tmp_path_factory):
    return Machine(tmp_path_factory.mktemp("machine"))


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)
