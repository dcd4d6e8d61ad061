"""Each way to install, outside the checkout. `make test-packaging` builds the files first."""

import os
import re
import zipfile

import pytest

import installs
from installs import ROOT, distribution, run


@pytest.fixture
def python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASCEND_KERNELS_CHIP", "none")
    return installs.create_environment(tmp_path / "environment")


@pytest.mark.parametrize("source", ["*.whl", "*.tar.gz", "git"])
def test_installs_and_runs(python, source, tmp_path):
    requirement = f"git+{ROOT.as_uri()}" if source == "git" else distribution(source)
    log = installs.pip_install(python, requirement)
    if source != "*.whl":
        for_the_build = " ".join(re.findall(r"Successfully installed (.*)", log))
        assert "pybind11-" in for_the_build and "torch-" not in for_the_build

    program = """
import importlib.metadata, torch, ascend_kernels
assert ascend_kernels.__version__ == importlib.metadata.version("ascend-kernels")
with ascend_kernels.simulate() as run:
    simulated = ascend_kernels.erf(torch.tensor(0.5))
print(ascend_kernels.__file__, simulated, ascend_kernels.erf(torch.tensor(0.5)), len(run.launches))
"""
    output = run(python, "-c", program)
    assert output.startswith(str(tmp_path)), output  # and so no warning of a formula came first
    assert output.endswith("tensor(0.5205) tensor(0.5205) 1\n")
    if source == "*.whl":
        report = run(python, "-m", "ascend_kernels", "demo", "--steps", "5")
        assert "Modelled" in report and "_mul_grad" in report
        assert "torch formula" not in report
        assert "peak memory" in report and "profiler" not in report  # PyTorch's logs each start.


def test_installs_without_a_compiler_and_says_so(python):
    bare = {name: value for name, value in os.environ.items() if name != "CXX"}
    bare["PATH"] = str(python.parent)
    log = installs.pip_install(python, distribution("*.tar.gz"), env=bare)
    assert "no C++ compiler" in log and "py3-none-any.whl" in log

    program = "import ascend_kernels, torch; print(ascend_kernels.erf(torch.tensor(0.5)))"
    output = run(python, "-c", program, env=bare)
    assert "tensor(0.5205)" in output and "without a C++ compiler" in output
    assert "without a C++ compiler" in run(python, "-m", "ascend_kernels", "check", env=bare)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    zipfile.ZipFile(distribution("*.whl")).extractall(folder)
    return folder / "ascend_kernels"


def test_the_wheel_has_every_module_stub_and_header(wheel):
    def files(folder, pattern):
        return {path.relative_to(folder) for path in folder.rglob(pattern)}

    for pattern in ("*.py", "*.pyi", "py.typed"):
        assert files(wheel, pattern) == files(ROOT / "python/ascend_kernels", pattern) != set()
    assert files(wheel / "include", "*.h") == files(ROOT / "csrc/simulator/include", "*.h")
    assert "libascend_simulator.so" in (wheel / "build.log").read_text()


def test_the_wheel_needs_neither_torch_nor_the_build_folder(wheel):
    libraries = {path.name.split(".")[0]: path for path in wheel.glob("*.so")}
    assert {"_native", "_simulator", "libkernels_2201"} <= set(libraries)
    for library in libraries.values():
        header = run("readelf", "--dynamic", library)
        assert not re.search(r"libtorch|libc10|libpython", header)
        assert set(re.findall(r"path: \[(.*)\]", header)) <= {"$ORIGIN"}
