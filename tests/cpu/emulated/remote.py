"""Has runner.cpp run each native declaration on another processor."""

import shlex
import subprocess

import torch

from ascend_kernels import _native
from support.backends import whole_storage

_DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.int64]


class RemoteKernels:
    def __init__(self, command):
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(shlex.split(command), stdin=pipe, stdout=pipe)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._process.communicate()
        assert self._process.returncode == 0

    def run(self, name, original, backend, values):
        storages, words = {}, [torch.get_num_threads()]
        for x in values:
            if isinstance(x, torch.Tensor):
                address = x.untyped_storage().data_ptr()
                storages[address] = whole_storage(x.detach()).view(torch.uint8).numpy()
                place = list(storages).index(address), x.storage_offset()
                words += [_DTYPES.index(x.dtype), *place, x.dim(), *x.shape, *x.stride()]
            elif callable(x):
                words += x()  # A generator's seed and offset.
            else:
                words.append(-1 if x is None else int(x) if isinstance(x, bool) else x)
        header = [name, len(storages), *map(len, storages.values()), *words]
        self._process.stdin.write(" ".join(map(str, header)).encode() + b"\n")
        self._process.stdin.writelines(storages.values())
        self._process.stdin.flush()
        refusal = self._process.stdout.readline().decode().strip()
        for storage in storages.values():
            assert self._process.stdout.readinto(storage) == len(storage), "the runner died"
        if refusal:
            raise _native.StridedError(refusal)
