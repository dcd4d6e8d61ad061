"""Which commands setup.py issues beside CANN, and how it fails."""

import importlib.util
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ascend_kernels._backends.chips import chip_family
from installs import run

pytestmark = pytest.mark.slow


def add_runtime(machine, soc_name):
    """A libascendcl.so whose aclrtGetSocName returns this C expression."""
    source = f'extern "C" const char* aclrtGetSocName() {{ return {soc_name}; }}'
    library = machine.cann / "lib64/libascendcl.so"
    run("g++", "-shared", "-fPIC", "-x", "c++", "-", "-o", library, input=source)


def assert_fails(result, *phrases):
    assert result.returncode != 0, result.stdout
    for phrase in (*phrases, "ASCEND_KERNELS_CHIP=none"):
        assert phrase in result.stdout
    assert "Traceback" not in result.stdout


def build_beside_a_910(machine, **settings):
    add_runtime(machine, '"Ascend910_9391"')
    result = machine.build(**settings)
    assert result.returncode == 0, result.stdout
    return machine


@pytest.fixture(scope="module")
def built(shared_machine):
    return build_beside_a_910(shared_machine, CPLUS_INCLUDE_PATH="/the/users/own")


def test_commands_for_the_detected_chip(built):
    assert_commands(built, 2201)


@pytest.mark.parametrize(("named", "arch"), [("950", 3510), ("Ascend310P3", 2002)], ids=str)
def test_commands_for_a_named_chip(machine, named, arch):
    assert_commands(build_beside_a_910(machine, ASCEND_KERNELS_CHIP=named), arch)


def assert_commands(machine, arch):
    ascend = [words for words in machine.commands(".asc") if words[0].startswith("-")]
    kernels = [path.name for path in machine.source.glob("op_kernel/*/*.asc")]
    compiled = [Path(word).name for words in ascend for word in words if word.endswith(".asc")]
    assert sorted(compiled) == sorted([*kernels, "platform.asc"])
    for words in ascend:
        assert [word for word in words if "npu-arch" in word] == [f"--npu-arch=dav-{arch}"]
        assert {"-std=c++17", "-O3", "-DASCENDC_DUMP=0"} <= set(words)
        # Neither the simulator's headers nor torch's.
        includes = {Path(word[2:]) for word in words if word.startswith("-I")}
        assert includes == {machine.source, machine.source / "csrc/npu/include"}

    (link,) = machine.commands("libkernels_npu.so")
    assert sum(word.endswith(".o") for word in link) == len(ascend)
    assert {"-shared", f"-L{machine.cann}/lib64", "-ltiling_api", "-lplatform"} <= set(link)
    assert (machine.source / "python/ascend_kernels/libkernels_npu.so").exists()

    (binding,) = machine.commands("npu_device.cpp")
    assert {f"-DASCEND_KERNELS_ARCH={arch}", "-D_GLIBCXX_USE_CXX11_ABI=0"} <= set(binding)
    assert f"{machine.packages}/torch_npu/include" in binding
    assert len(machine.commands("-ltorch_npu")) == len(machine.commands("-lc10")) == 1
    # CANN's CMake package clears the release flags of the project that loads it.
    assert "-DNDEBUG" in binding


def test_the_ascend_compiler_alone_may_jump_beyond_a_16_bit_offset(built):
    commands = built.commands("")
    kernels = [words for words in commands if "--npu-arch=dav-2201" in words]
    assert len(kernels) > len(list(built.source.glob("op_kernel/*/*.asc")))
    for words in kernels:
        assert words[words.index("-mllvm") + 1] == "-cce-aicore-jump-expand=true"
    assert [words for words in commands if "-mllvm" in words] == kernels


def test_the_ascend_compiler_is_led_to_the_standard_library(built):
    variables = json.loads((built.cann / "variables.json").read_text())
    assert variables["CPLUS_INCLUDE_PATH"].startswith("/the/users/own:")
    libraries = variables["LIBRARY_PATH"].split(":")
    assert any(Path(folder, "libstdc++.so").exists() for folder in libraries)

    lost = ["g++", "-nostdinc++", "-fsyntax-only", "-x", "c++", "-"]
    source = "#include <cstdint>\n#include <cmath>\n#include <string>\n"
    assert "cstdint" in subprocess.run(lost, input=source, capture_output=True, text=True).stderr
    run(*lost, input=source, env=os.environ | variables)

    log = (built.source / "python/ascend_kernels/build.log").read_text()
    assert "--npu-arch=dav-2201" in log and "libascend_simulator.so" in log


def test_opting_out_builds_nothing_for_the_npu(machine):
    result = machine.build(ASCEND_KERNELS_CHIP="none")
    assert result.returncode == 0, result.stdout
    assert machine.commands(".cpp")
    assert not machine.commands("platform.asc") + machine.commands("npu_device.cpp")


def test_a_compiler_error_fails_the_install(machine):
    result = machine.build(ASCEND_KERNELS_CHIP="910B", STAND_IN_COMPLAINT="no such intrinsic")
    assert_fails(result, "no such intrinsic", "the build for the 910B failed")


def test_a_cann_without_the_asc_package_is_too_old(machine):
    shutil.rmtree(machine.cann / "lib64/cmake")
    assert_fails(machine.build(ASCEND_KERNELS_CHIP="910B"), "CANN 8.5 or later")


def test_cann_without_a_host_compiler_fails(machine):
    assert_fails(machine.build(ASCEND_KERNELS_CHIP="910B", CXX="no-such-c++"), "no-such-c++")


def test_a_machine_without_a_chip_must_name_one(machine):
    add_runtime(machine, "nullptr")
    assert_fails(machine.build(), "sees no NPU", "Set ASCEND_KERNELS_CHIP to one of 910B, 950")


def test_a_chip_without_kernels_is_named(machine):
    add_runtime(machine, '"Ascend310B1"')
    assert_fails(machine.build(), "no kernels for the chip Ascend310B1")


@pytest.mark.skipif(bool(importlib.util.find_spec("torch_npu")), reason="torch_npu is installed")
def test_missing_torch_npu_gives_the_command(machine):
    result = machine.build(ASCEND_KERNELS_CHIP="910B", PYTHONPATH="")
    assert_fails(result, "torch_npu", "pip install --no-build-isolation .")


def test_an_install_that_was_not_sourced_is_noticed(machine):
    script = machine.home / "Ascend/cann/set_env.sh"
    script.parent.mkdir(parents=True)
    script.touch()
    assert_fails(machine.build(ASCEND_HOME_PATH=""), "Run: source /", "set_env.sh")


def test_a_named_chip_needs_cann(machine):
    result = machine.build(ASCEND_HOME_PATH="", ASCEND_KERNELS_CHIP="950")
    assert_fails(result, "ASCEND_HOME_PATH is not set")


def test_a_wrong_cann_path_is_named(machine):
    assert_fails(machine.build(ASCEND_HOME_PATH="/no/cann"), "/no/cann, which is not a folder")


@pytest.mark.parametrize(
    ("family", "names"),
    [
        ("910B", "910B 910b A3 910B3 Ascend910B1 Ascend910B2C Ascend910B4-1 Ascend910_9382"),
        ("950", "950 Ascend950PR_9599 Ascend950DT_95A1"),
        ("310P", "310P Ascend310P1 ascend310p3"),
        (None, "Ascend910B Ascend910A Ascend910ProB Ascend310B4 Ascend310 A100"),
    ],
)
def test_soc_names(family, names):
    assert {chip_family(name) for name in names.split()} == {family}
