"""DTensor, DDP, FSDP2 and tensor parallelism, on two gloo ranks. The checks are in rank_checks."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from integrations.rank_checks import CHECKS

HERE = Path(__file__).parent
LOOPBACK = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "OMP_NUM_THREADS": "1"}
# The rules must be there whichever of the two a program imports first.
FIRST_IMPORTS = (
    "import ascend_kernels; assert 'torch.distributed.tensor' not in sys.modules",
    "import torch.distributed.tensor",
)


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    programs = [
        f"import sys; {first}; sys.path += {[str(HERE), str(HERE.parent)]!r}; "
        f"import rank_checks; rank_checks.main({rank}, {str(folder)!r})"
        for rank, first in enumerate(FIRST_IMPORTS)
    ]
    ranks = [
        subprocess.Popen([sys.executable, "-c", p], env=os.environ | LOOPBACK) for p in programs
    ]
    try:
        assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


@pytest.mark.parametrize("name", CHECKS)
def test_two_ranks(failures, name):
    for rank in failures:
        assert rank[name] is None, rank[name]


@pytest.mark.slow
def test_the_torchrun_example():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    example = HERE.parents[1] / "examples" / "tensor_parallel.py"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command = [*torchrun, "--master-addr=127.0.0.1", f"--master-port={port}", example]
    result = subprocess.run(
        command, env=os.environ | LOOPBACK, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    assert "2 ranks match one process" in result.stdout
