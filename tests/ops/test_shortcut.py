"""A call that has been seen before skips the dispatcher, but not whoever is watching it."""

import copy
import ctypes
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import ascend_kernels
from ascend_kernels._backends.kernel import Kernel
from ascend_kernels._torch.entry import Entry
from support import contract
from support.backends import CPU, SIM_910B, SIM_950
from support.bounds import assert_same_bits
from support.inputs import RECORDS, arguments, map_tensors
from support.kernels import declarations_run


@pytest.fixture(params=[name for name, record in RECORDS.items() if record.public])
def familiar(request):
    """A record and its arguments, after the calls that fill the cache."""
    record, args = RECORDS[request.param], arguments(request.param, (3, 8))
    for _ in range(2):
        record.run(*copy.deepcopy(args))
    return record, args


def names_ours(names, record):
    """A random function is made of private operators, and so is a composite."""
    wanted = ["ascend"] if record.random else [record.name, *record.declarations]
    return any("ascend" in str(name) and each in str(name) for name in names for each in wanted)


@pytest.mark.parametrize("base", [TorchDispatchMode, TorchFunctionMode])
def test_a_mode_sees_it(familiar, base):
    record, args = familiar
    seen = []

    class Watching(base):
        def watch(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    hook = "__torch_dispatch__" if base is TorchDispatchMode else "__torch_function__"
    setattr(Watching, hook, Watching.watch)
    with Watching():
        record.run(*args)
    assert names_ours(seen, record)


def test_a_subclass_sees_it_in_any_place(familiar):
    record, args = familiar
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    for place in (i for i, x in enumerate(args) if isinstance(x, torch.Tensor)):
        seen.clear()
        record.run(*args[:place], args[place].as_subclass(Watched), *args[place + 1 :])
        assert names_ours(seen, record)


def test_the_profiler_sees_it(familiar):
    record, args = familiar
    with torch.profiler.profile(acc_events=True) as profile:
        record.run(*args)
    assert names_ours([event.name for event in profile.events()], record)


class ReachedError(Exception):
    pass


@pytest.mark.parametrize("key", ["CPU", "AutogradCPU"])
def test_a_kernel_that_the_user_registers_takes_it(familiar, key):
    def theirs(*args):
        raise ReachedError

    record, args = familiar
    with torch.library._scoped_library("ascend", "FRAGMENT") as library:
        for entry in Entry.all:
            library.impl(entry.name, theirs, key)
        with pytest.raises(ReachedError):
            record.run(*args)
    with declarations_run() as ran:
        record.run(*args)
    assert ran


@pytest.mark.parametrize(
    "name", [n for n, it in RECORDS.items() if it.public and not (it.stateful or it.composite)]
)
def test_a_kernel_that_the_user_registers_for_one_operator_takes_it_in_training(name):
    record, args, reached = RECORDS[name], arguments(name, (3, 8)), []
    args[0].requires_grad_()

    def theirs(*given):
        reached.append(name)
        return Kernel.all[name](*args)

    def gradient():
        return torch.autograd.grad(record.run(*args)[0].square().sum(), args[0])

    expected = gradient()
    with torch.library._scoped_library("ascend", "FRAGMENT") as library:
        library.impl(name, theirs, "CPU")
        torch.testing.assert_close(gradient(), expected)
    assert reached == [name]


@pytest.mark.slow
def test_a_kernel_that_a_native_library_registers_takes_it(tmp_path):
    source = """
#include <ATen/core/Tensor.h>
#include <torch/library.h>
void Identity(const c10::OperatorHandle&, c10::Stack*) {}
static std::unique_ptr<torch::Library> library = [] {
  auto it = std::make_unique<torch::Library>(
      torch::Library::IMPL, "ascend", c10::DispatchKey::CPU, __FILE__, __LINE__);
  it->impl("erf", torch::CppFunction::makeFromBoxedFunction<Identity>());
  return it;
}();
extern "C" void withdraw() { library.reset(); }
"""

    root, path = Path(torch.__file__).parent, tmp_path / "theirs.so"
    command = ["c++", "-std=c++20", "-shared", "-fPIC", f"-I{root / 'include'}", "-o", path]
    command += ["-x", "c++", "-", f"-L{root / 'lib'}", "-ltorch_cpu", "-lc10"]
    subprocess.run(command, input=source, text=True, check=True)
    x = torch.full((3,), 7.0)
    assert ascend_kernels.erf(x).eq(1).all()
    theirs = ctypes.CDLL(path)
    try:
        assert ascend_kernels.erf(x).eq(7).all()
    finally:
        theirs.withdraw()
    assert ascend_kernels.erf(x).eq(1).all()


def test_a_change_of_backend_takes_it(familiar):
    record, args = familiar
    for backend in (SIM_910B, SIM_950, CPU, SIM_910B):
        contract.check(backend, record.name, *args)
    with ascend_kernels.use_backend("torch"), declarations_run() as ran:
        record.run(*args)
    assert not ran


@pytest.mark.parametrize("name", ["gelu_mul", "silu_mul", "add_relu"])
def test_autocast_is_asked_each_time(name):
    function, x = getattr(ascend_kernels, name), torch.randn(8)
    for _ in range(2):
        with pytest.raises(TypeError, match="dtype"):
            function(x.bfloat16(), x)
        with torch.autocast("cpu"):
            assert_same_bits(function(x.bfloat16(), x), function(x.bfloat16().float(), x))


@pytest.mark.parametrize("backend", [CPU, SIM_910B], ids=str)
def test_a_plan_serves_other_addresses_and_alignments(familiar, backend):
    record, _ = familiar
    for offset in (0, 1, 3):

        def shifted(x, offset=offset):
            return x.new_empty(x.numel() + offset)[offset:].view(x.shape).copy_(x)

        contract.check(backend, record.name, *map_tensors(shifted, arguments(record.name, (3, 8))))


def test_a_plan_for_separate_tensors_does_not_serve_overlapping_ones(main_backend):
    x, other = (main_backend.place(torch.randn(5000)) for _ in range(2))
    for y in (other[:-1], x[:-1], other[:-1], x[1:]):
        expected = torch.relu(x[1:] + y)
        with main_backend.active():
            assert torch.equal(ascend_kernels.add_relu_(x[1:], y), expected)


def test_ever_new_shapes_on_several_threads_keep_the_cache_bounded():
    x, kernel = torch.randn(3000), Kernel.all["erf"].bound
    expected = ascend_kernels.erf(x)

    def is_right(size):
        return torch.equal(ascend_kernels.erf(x[:size]), expected[:size]) and kernel.plans <= 1024

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, [*range(1, 3000), *range(1, 500)]))
    assert kernel.plans > 0
