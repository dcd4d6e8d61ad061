"""Compiles and links the NPU binding against the torch and torch_npu that this Python finds.

`make check-old-binding` runs it on the oldest pair that we support. Every name must resolve: in
those two, in Python, or among CANN 8.5's functions below. Further arguments go to CMake.
"""

import shlex
import sys
import sysconfig
from pathlib import Path

import npu_build
from installs import ROOT, run

# Before adding a name, find it in Huawei's runtime at v8.5.0: in include/external/acl/ for
# libascendcl, or in pkg_inc/runtime/ for libruntime.
CANN_8_5 = {
    "ascendcl": """
        aclGetRecentErrMsg aclmdlRICaptureThreadExchangeMode aclrtCreateStream aclrtDestroyStream
        aclrtDeviceTaskAbort aclrtFree aclrtGetLastError aclrtGetStreamResLimit aclrtMalloc
        aclrtMemcpy aclrtPeekAtLastError aclrtStreamQuery aclrtSynchronizeStream
    """,
    "runtime": "rtGetTaskIdAndStreamID",
}


def lay_out_cann(cann):
    (cann / "lib64").mkdir(parents=True, exist_ok=True)
    for library, names in CANN_8_5.items():
        source = "".join(f"void {name}(void) {{}}\n" for name in names.split())
        output = cann / f"lib64/lib{library}.so"
        run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", output, input=source)
    return cann


def main(folder, *cmake_arguments):
    folder = Path(folder).resolve()
    pair = npu_build.find_torch()
    python = Path(sys.prefix, f"lib/libpython{sysconfig.get_python_version()}.so")
    definitions = {
        **npu_build.Target(lay_out_cann(folder / "cann"), "910B").definitions,
        **pair,
        "ASCEND_KERNELS_OUTPUT_DIR": folder,
        "Python_EXECUTABLE": sys.executable,
        "CMAKE_MODULE_LINKER_FLAGS": "-Wl,--no-undefined",
        "CMAKE_CXX_STANDARD_LIBRARIES": shlex.quote(str(python)),
    }
    options = [f"-D{name}={value}" for name, value in definitions.items()]
    # No build type, so nothing is optimised: that is quicker, and drops no name.
    run("cmake", "-S", ROOT, "-B", folder / "host", "-G", "Ninja", *options, *cmake_arguments)
    run("cmake", "--build", folder / "host", "--target", "_npu")
    versions = (pair[f"ASCEND_KERNELS_{name}_VERSION"] for name in ("TORCH", "TORCH_NPU"))
    print("The NPU binding links with torch {}, torch_npu {} and CANN 8.5.".format(*versions))


if __name__ == "__main__":
    main(*sys.argv[1:])
