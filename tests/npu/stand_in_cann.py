"""Makes a CANN install out of stand_in/: a compiler that logs, and a runtime on host memory."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

from installs import ROOT, run

SOURCE = Path(__file__).with_name("stand_in")

# Calls that succeed and do nothing. Any other that the runtime does not define fails.
_IGNORED = """
    aclAppLog aclFinalize aclrtResetDevice aclrtDestroyStream aclrtDestroyStreamForce
    aclrtDestroyEvent aclrtDeviceEnablePeerAccess aclrtSetDeviceSatMode aclrtSetOpExecuteTimeOut
    aclrtSetSysParamOpt aclrtCtxSetSysParamOpt aclrtUseStreamResInCurrentThread
    aclrtSetStreamAttribute aclmdlRIDestroy aclSetCompileopt
    HcclSetConfig
"""
# torch_npu or our build names these, and finds all that it needs of them in libascendcl.
_EMPTY = "hccl acl_op_compiler ge_runner graph acl_tdt_channel register platform runtime"


def lay_out(cann):
    """Enough for a build whose commands are only logged."""
    shutil.copytree(SOURCE, cann, ignore=shutil.ignore_patterns("runtime"), dirs_exist_ok=True)
    shutil.copy(ROOT / "tools/plain_launches.py", cann)
    for name in ("opp", "runtime", "compiler"):  # torch_npu checks for these
        (cann / name).mkdir(exist_ok=True)
    return cann


def logged_commands(cann):
    return [json.loads(line) for line in (cann / "commands.jsonl").read_text().splitlines()]


def build_runtime(cann, torch, torch_npu, simulator):
    """Adds the libraries. The other arguments are the folders of those three packages."""
    libraries = cann / "lib64"

    def build(name, sources, includes=(), links=()):
        objects = [libraries / f"{Path(source).name}.o" for source in sources]
        for source, output in zip(sources, objects, strict=True):
            run(
                *shlex.split(os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", "")),
                *("g++", "-std=c++20", "-fPIC", "-Wall", "-Wextra", "-Werror", *includes),
                *(f"-I{ROOT}", f"-I{cann}/include"),
                f"-isystem{torch_npu}/include/third_party/acl/inc",
                *("-c", SOURCE / "runtime" / source, "-o", output),
                cwd=ROOT,
            )
        link = ("g++", "-shared", f"-L{libraries}", "-Wl,--no-as-needed", *objects, *links)
        run(*link, "-o", libraries / f"lib{name}.so")

    stubs = cann / "stubs.cpp"
    stubs.write_text(_stubs(torch_npu))
    parts = ["capture.cpp", "device.cpp", "errors.cpp", "memory.cpp", "streams.cpp"]
    build("ascendcl", [*parts, stubs])
    for name in _EMPTY.split():
        build(name, [], links=["-lascendcl"])
    build("tiling_api", ["platform.cpp"], links=["-lascendcl"])
    links = ["-lascendcl", f"-L{simulator}", "-lascend_simulator"]
    build("ascendc_runtime", ["launch.cpp"], [f"-I{simulator}/include"], links)
    links = ["-lascendcl", f"-L{torch}/lib", "-ltorch_cpu", "-lc10"]
    build("opapi", ["copies.cpp"], [f"-isystem{torch}/include"], links)
    build("careless_device", ["careless_device.cpp"])


def _stubs(torch_npu):
    """Weak definitions of every CANN function that the wheel binds as it loads."""
    wanted = run("nm", "-D", "-u", *torch_npu.glob("_C*.so"), *torch_npu.glob("lib/*.so"))
    unsupported = set(re.findall(r" U ((?:acl|rt|Msprof)\w+)", wanted)) - set(_IGNORED.split())
    bodies = {
        name: f'fputs("the stand-in lacks {name}\\n", stderr); return 1;' for name in unsupported
    }
    bodies |= dict.fromkeys(_IGNORED.split(), "return 0;")
    define = 'extern "C" __attribute__((weak)) int {}() {{ {} }}\n'.format
    return "#include <stdio.h>\n" + "".join(define(*item) for item in sorted(bodies.items()))
