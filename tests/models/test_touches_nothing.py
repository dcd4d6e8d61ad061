"""`patch` decides before it touches, and a class stays one class."""

import copy
import gc
import pickle
import sys
import threading
import weakref

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import ascend_kernels
from models.files import imported
from models.test_fails_closed import operators

CURIOUS = """
class Settings:
    def __getattribute__(self, name): return object.__getattribute__(self, name)
    def __eq__(self, other): return False
    def __bool__(self): return True
    def __call__(self): return None

class Act(nn.Module):
    def forward(self, x): return x * torch.sigmoid(x)

def available(): return bool(torch.rand(1))

class Curious(nn.Module):
    MEAN = torch.zeros(3)

    def __init__(self):
        super().__init__()
        self.settings, self.act = Settings(), Act()

    @property
    def noise(self): return torch.rand(1)
    def __setattr__(self, name, value): super().__setattr__(name, value)
    def __getattr__(self, name): return super().__getattr__(name)
    def __hash__(self): return id(self)
    def named_modules(self, *args, **kwargs): return super().named_modules(*args, **kwargs)

    def forward(self, x):
        if self.noise > 2 or self.settings == 1 or self.settings.on or not available():
            from this_module_does_not_exist import helper
            return helper(x)
        return self.act(x - self.MEAN) * x.cos()
"""


@pytest.mark.parametrize("include", [False, True])
def test_no_code_of_the_users_runs(include, tmp_path):
    file, ran = imported(tmp_path, CURIOUS), []
    model, state = nn.Sequential(file.Curious(), file.Curious()), torch.get_rng_state()

    def note(frame, event, _):
        # A stretch of pure steps that we have copied out is called "cut".
        if frame.f_code.co_filename == file.__file__ and frame.f_code.co_name != "cut":
            ran.append(frame.f_code.co_name)

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        report = ascend_kernels.patch(model, include=include)
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    assert ran == []
    assert torch.equal(torch.get_rng_state(), state)
    assert list(report.changed if include else report.left) == ["0", "1"]
    assert bool(file.Curious.__subclasses__()) is include


class Gated(nn.Module):
    def __init__(self, act=None):
        super().__init__()
        self.act = act or nn.SiLU()

    def forward(self, x):
        return self.act(x) * x.cos()


def test_a_class_whose_subclassing_would_run_code_is_left():
    made = []

    class Registered(Gated):
        def __init_subclass__(cls):
            made.append(cls)

    class Meta(type):
        def __init__(cls, *args):
            made.append(cls)

    model = nn.Sequential(Registered(), Meta("WithMeta", (Gated,), {"__module__": __name__})())
    made.clear()
    assert ascend_kernels.patch(model, include=True).left == {
        "0": "subclassing it would run Registered.__init_subclass__",
        "1": "subclassing it would run its metaclass, Meta",
    }
    assert made == []


def test_a_class_that_counts_on_its_exact_type_is_left():
    class Counts(Gated):
        calls = 0

        def count(self):
            type(self).calls += 1

    class Old(Gated):
        def forward(self, x):
            return super(self.__class__, self).forward(F.silu(x) * x.cos())

    class Named(Gated):
        def extra_repr(self):
            return type(self).__name__ + self.__class__.__name__

    report = ascend_kernels.patch(nn.Sequential(Counts(), Old(), Named()), include=True)
    assert list(report.changed) == ["2"]
    assert all("counts on `type(self)`" in report.left[name] for name in "01")


def test_weights_are_freed_without_the_garbage_collector():
    model = nn.Sequential(Gated(), nn.RMSNorm(4))
    weight = weakref.ref(model[1].weight)
    gc.disable()
    try:
        ascend_kernels.patch(model, include=True)
        del model
        assert weight() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("include", [False, True])
def test_nothing_outlives_its_model(include):
    class Local(Gated):
        pass

    linear = nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))
    model = nn.Sequential(linear, Local(), nn.RMSNorm(4))
    survivor = nn.RMSNorm(4)
    watched = [weakref.ref(it) for it in (Local, type(linear), *model.modules(), model[2].weight)]
    ascend_kernels.patch(model, include=include)
    ascend_kernels.patch(survivor)
    del Local, linear, model
    gc.collect()
    assert [it() for it in watched if it() is not None] == []


def test_an_error_leaves_the_model_as_it_was(monkeypatch):
    model = nn.Sequential(nn.RMSNorm(4), Gated(), nn.RMSNorm(4))
    before = [(type(layer), dict(vars(layer))) for layer in model]

    def refuse(cls, subclass):
        if cls is Gated:
            raise KeyboardInterrupt

    monkeypatch.setattr("ascend_kernels._patching.subclass.existing", lambda *_: None)
    monkeypatch.setattr("ascend_kernels.integrations._layers.register_subclass", refuse)
    with pytest.raises(KeyboardInterrupt):
        ascend_kernels.patch(model, include=True)
    assert [(type(layer), vars(layer)) for layer in model] == before


class MySiLU(nn.Module):
    def forward(self, x):
        return F.silu(x)


def pickled(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
def test_a_copy_takes_what_the_original_took_and_has_its_class(duplicate):
    model = nn.Sequential(*(Gated(act) for act in (nn.SiLU(), nn.GELU(), nn.ReLU(), MySiLU())))
    ascend_kernels.patch(model, include=Gated)
    ascend_kernels.patch(Gated(MySiLU()), include=True)
    model.extend([duplicate(layer) for layer in model])
    assert len({type(layer) for layer in model}) == 1
    taken = [{"silu_mul"}, {"gelu_mul"}, set(), set()]
    assert [operators(layer, torch.randn(4)) for layer in model] == 2 * taken


class Rebuilt(Gated):
    def __reduce__(self):
        return type(self), (nn.SiLU(),)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])
def test_a_class_that_says_how_it_is_copied(duplicate):
    layer = Rebuilt()
    ascend_kernels.patch(layer, include=True)
    layer.scratch = threading.Lock()
    twin = duplicate(layer)
    assert not hasattr(twin, "scratch")
    assert (type(twin), operators(twin, torch.randn(4))) == (type(layer), {"silu_mul"})


def test_a_layer_that_sets_attributes_compiles_to_one_graph():
    class Remembers(Gated):
        def forward(self, x):
            self.last = self.act(x) * x.cos()
            return self.last

    layer = Remembers()
    assert ascend_kernels.patch(layer, include=True).changed
    assert torch.compile(layer, backend="eager", fullgraph=True)(torch.ones(2)) is layer.last


def test_copies_share_their_compiled_code():
    layer, graphs = Gated(), []
    ascend_kernels.patch(layer, include=True)
    run = torch.compile(lambda it, x: it(x), backend=lambda g, _: graphs.append(g) or g)
    for each in (layer, copy.deepcopy(layer), pickled(layer)):
        run(each, torch.randn(4))
    assert ["silu_mul" in graph.code for graph in graphs] == [True]
