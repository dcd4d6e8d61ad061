"""Takes the place of `_cpu`, and has runner.cpp make each call on another processor."""

import functools
import shlex
import subprocess

import torch

from support.backends import whole_storage
from support.bounds import DTYPES


class RemoteKernels:
    def __init__(self, command):
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(shlex.split(command), stdin=pipe, stdout=pipe)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._process.communicate()
        assert self._process.returncode == 0

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self._call, name)

    def _call(self, name, *args):
        storages, words = {}, []
        for x in args:
            if isinstance(x, torch.Tensor):
                address = x.untyped_storage().data_ptr()
                storages[address] = whole_storage(x.detach()).view(torch.uint8).numpy()
                place = list(storages).index(address), x.storage_offset()
                words += [DTYPES.index(x.dtype), *place, x.dim(), *x.shape, *x.stride()]
            else:
                words.append(-1 if x is None else int(x) if isinstance(x, bool) else x)
        header = [name, len(storages), *map(len, storages.values()), *words]
        self._process.stdin.write(" ".join(map(str, header)).encode() + b"\n")
        self._process.stdin.writelines(storages.values())
        self._process.stdin.flush()
        for storage in storages.values():
            assert self._process.stdout.readinto(storage) == len(storage), "the runner died"
