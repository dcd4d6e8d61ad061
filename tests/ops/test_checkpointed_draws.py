"""A checkpoint changes neither a draw, nor the gradients that depend on it, nor its generator."""

import contextlib
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

import ascend_kernels as ak

GENERATORS = {
    "philox": lambda: ak.PhiloxGenerator(1),
    "rows": lambda: ak.RowGenerators(range(4)),
    "torch": lambda: torch.Generator().manual_seed(1),
    "named default": lambda: torch.default_generator,
    "none": lambda: None,
}
any_generator = pytest.mark.parametrize("kind", GENERATORS)
both_kinds = pytest.mark.parametrize("reentrant", [False, True], ids=["hooks", "reentrant"])


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def our_draws(generator, x):
    with torch.no_grad():
        noise = ak.exponential_(torch.empty_like(x), generator=generator)
    picked = ak.multinomial(x.exp(), 2, generator=generator).sum(1, keepdim=True)
    return F.dropout(x * noise * picked * ak.sample(x, generator=generator)[:, None] / 50).sin()


def torchs_draws(generator, x):
    noise = torch.empty_like(x).exponential_() * torch.multinomial(x.exp(), 1)
    return F.dropout(F.gumbel_softmax(x) * noise).sin()


def train(run, kind="philox", draws=our_draws, *, backward_inside=False):
    """Two steps of two layers. The generator moves on before each backward, which runs twice."""
    torch.manual_seed(0)
    generator, results = GENERATORS[kind](), []
    context = ak.cuda_sampling(generator) if draws is torchs_draws else contextlib.nullcontext()
    layer = partial(draws, generator)
    for _ in range(2):
        x = torch.randn(4, 16, requires_grad=True)
        with context:
            out = run(layer, run(layer, x) + x)
            results += [out.detach(), layer(x.detach())]
            if backward_inside:
                out.sum().backward(retain_graph=True)
        out.square().sum().backward()
        results.append(x.grad)
    return results


def plainly(function, x):
    return function(x)


def assert_as_plain(run, *args, **kwargs):
    torch.testing.assert_close(train(run, *args, **kwargs), train(plainly, *args, **kwargs))


@both_kinds
@any_generator
@pytest.mark.parametrize("draws", [our_draws, torchs_draws])
def test_the_recomputation_draws_the_same_numbers(kind, draws, reentrant):
    assert_as_plain(partial(checkpoint, use_reentrant=reentrant), kind, draws, backward_inside=True)


@pytest.mark.parametrize("kind", ["philox", "rows"])
def test_on_every_backend(main_backend, kind):
    with main_backend.active():
        assert_as_plain(partial(checkpoint, use_reentrant=False), kind)


@both_kinds
@pytest.mark.parametrize("inner", [False, True])
@pytest.mark.parametrize("draws", [our_draws, torchs_draws])
@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
def test_nested_checkpoints(reentrant, inner, draws):
    def nested(wrap, layer, x):
        return wrap(lambda x: layer(wrap(layer, layer(x), inner)), x, reentrant)

    ours = partial(nested, lambda f, x, kind: checkpoint(f, x, use_reentrant=kind))
    plain = partial(nested, lambda f, x, kind: f(x))
    torch.testing.assert_close(train(ours, draws=draws), train(plain, draws=draws))


@both_kinds
@pytest.mark.parametrize("kind", ["philox", "none"])
def test_a_context_inside_the_checkpoint_covers_only_its_own_block(kind, reentrant):
    def draws(generator, x):
        x = F.gumbel_softmax(x)
        with ak.cuda_sampling(generator):
            x = F.gumbel_softmax(x)
        return F.gumbel_softmax(x)

    assert_as_plain(partial(checkpoint, use_reentrant=reentrant), kind, draws)


@both_kinds
def test_a_context_around_backward_alone_changes_nothing(reentrant):
    x = torch.ones(9, requires_grad=True)
    noise = checkpoint(lambda x: x * torch.empty(9).exponential_(), x, use_reentrant=reentrant)
    with ak.cuda_sampling(ak.PhiloxGenerator(0)):
        torch.autograd.backward(noise, torch.ones(9))
    assert torch.equal(x.grad, noise)


@pytest.mark.parametrize("saves_ours", [False, True])
def test_a_selective_checkpoint(saves_ours):
    """An in-place operator whose result is saved must not be skipped."""

    def policy(ctx, operator, *args, **kwargs):
        return saves_ours and operator.namespace == "ascend"

    def draws(generator, x):
        return (x * ak.exponential_(torch.empty(16), generator=generator)).sin()

    def adds(generator, x):
        return (x * ak.add_relu_(torch.ones(16), torch.ones(16))).sin()

    contexts = partial(create_selective_checkpoint_contexts, policy)
    for layer in (draws, adds):
        assert_as_plain(partial(checkpoint, use_reentrant=False, context_fn=contexts), draws=layer)


@pytest.mark.parametrize("draws", [our_draws, torchs_draws])
def test_a_checkpoint_made_of_module_hooks(draws):
    from torch.distributed._composable import checkpoint as with_hooks

    class Layer(torch.nn.Module):
        def forward(self, function, x):
            return function(x)

    assert_as_plain(with_hooks(Layer()), draws=draws)


class Recomputes(torch.autograd.Function):
    """Somebody else's reentrant checkpoint, which keeps its function under a name of its choice."""

    @staticmethod
    def forward(ctx, name, function, x):
        setattr(ctx, name, function)
        ctx.name, ctx.x, ctx.rng = name, x, torch.get_rng_state()
        return function(x)

    @staticmethod
    def backward(ctx, grad):
        x = ctx.x.detach().requires_grad_()
        with torch.random.fork_rng([]), torch.enable_grad():
            torch.set_rng_state(ctx.rng)
            return None, None, *torch.autograd.grad(getattr(ctx, ctx.name)(x), x, grad)


@pytest.mark.parametrize("draws", [our_draws, torchs_draws])
def test_another_librarys_checkpoint_is_right_or_raises(draws):
    assert_as_plain(partial(Recomputes.apply, "run_function"), draws=draws)
    assert_as_plain(partial(Recomputes.apply, "layer"), "none", draws)
    with pytest.raises(RuntimeError, match="the gradients would be wrong"):
        train(partial(Recomputes.apply, "layer"), draws=draws)


def test_another_librarys_checkpoint_made_of_hooks_raises():
    def checkpoint_by_hooks(layer, x):
        def pack(saved):
            return None

        def unpack(_):
            return layer(x)

        with torch.autograd.graph.saved_tensors_hooks(pack, unpack):
            return layer(x)

    with ak.cuda_sampling(), pytest.raises(RuntimeError, match="cannot reach the backward of"):
        checkpoint_by_hooks(F.gumbel_softmax, torch.ones(3, requires_grad=True))


@both_kinds
@any_generator
def test_a_draw_on_a_worker_thread_is_right_or_raises(kind, reentrant):
    def draws(generator, x):
        with ThreadPoolExecutor(1) as pool:
            noise = pool.submit(ak.exponential_, torch.empty(4, 16), generator=generator).result()
        return (x * noise).sin()

    run = partial(checkpoint, use_reentrant=reentrant)
    if kind in ("none", "named default"):
        assert_as_plain(run, kind, draws)
    else:
        with pytest.raises(RuntimeError, match="that a worker thread draws from"):
            train(run, kind, draws)


@both_kinds
def test_an_unrelated_thread_may_draw_during_a_recomputation(reentrant):
    generator, asked, answers = ak.PhiloxGenerator(1), SimpleQueue(), SimpleQueue()

    def draw_twice():
        for _ in range(2):
            asked.get(timeout=30)
            answers.put(ak.exponential_(torch.empty(9), generator=generator))

    def layer(x):  # These queues are written in C, so the thread looks as it does in an operator.
        asked.put(None)
        drawn.append(answers.get(timeout=30))
        return x.sin()

    x, drawn = torch.ones(3, requires_grad=True), []
    with ThreadPoolExecutor(1) as pool:
        pool.submit(draw_twice)
        checkpoint(layer, x, use_reentrant=reentrant).sum().backward()
    assert len(drawn) == 2 and not torch.equal(*drawn)


def test_a_backward_pass_may_make_draws_of_its_own():
    generator, twin = ak.PhiloxGenerator(1), ak.PhiloxGenerator(1)

    def noise(ctx, x):
        return ak.exponential_(x.clone(), generator=generator)

    class Noisy(torch.autograd.Function):
        forward = backward = staticmethod(noise)

    x = torch.ones(9, requires_grad=True)
    (out := Noisy.apply(x)).sum().backward()
    for result in (out, x.grad):
        assert torch.equal(result, ak.exponential_(torch.empty(9), generator=twin))


@pytest.mark.parametrize("changes", ["size", "generator"])
def test_a_recomputation_with_other_draws_raises(changes):
    first, second = ak.PhiloxGenerator(1), ak.PhiloxGenerator(2)
    calls = iter([(3, first), (4, first) if changes == "size" else (3, second)])

    def layer(x):
        size, generator = next(calls)
        return x * ak.exponential_(torch.empty(size), generator=generator).sum()

    out = checkpoint(layer, torch.ones((), requires_grad=True), use_reentrant=False)
    with pytest.raises(RuntimeError, match="makes other draws than its forward did"):
        out.backward()


@both_kinds
@pytest.mark.parametrize("kind", ["philox", "rows", "torch"])
def test_code_that_rewinds_its_generator_itself_still_moves_on(kind, reentrant):
    def rewinding(wrap, layer, x):
        generator = layer.args[0]
        state = generator.get_state()
        return wrap(lambda x: (generator.set_state(state), layer(x))[1], x)

    ours = partial(rewinding, partial(checkpoint, use_reentrant=reentrant))
    torch.testing.assert_close(train(ours, kind), train(partial(rewinding, plainly), kind))


def test_hooks_that_recompute_nothing_change_nothing():
    def offloaded(layer, x):
        with torch.autograd.graph.save_on_cpu():
            return layer(x)

    assert_as_plain(offloaded, draws=torchs_draws)


@pytest.mark.parametrize(
    "run", [partial(checkpoint, use_reentrant=True), partial(Recomputes.apply, "layer")]
)
def test_a_checkpoint_is_freed_with_its_output(run):
    gc.disable()
    try:
        with ak.cuda_sampling(ak.PhiloxGenerator(1)):
            node = weakref.ref(run(F.gumbel_softmax, torch.ones(3, requires_grad=True)).grad_fn)
        assert node() is None
    finally:
        gc.enable()


def compiled(function, **options):
    return torch.compile(function, backend="aot_eager", **options)


@both_kinds
@pytest.mark.parametrize(
    ("kind", "draws"), [("philox", our_draws), ("rows", torchs_draws), ("none", torchs_draws)]
)
def test_a_checkpoint_around_compiled_code(kind, draws, reentrant):
    step = compiled(plainly, fullgraph=True)
    assert_as_plain(lambda f, x: checkpoint(step, f, x, use_reentrant=reentrant), kind, draws)


def checkpointed(function, x):
    return checkpoint(function, x * 1, use_reentrant=False)


@pytest.mark.parametrize(
    ("kind", "draws"), [("rows", our_draws), ("none", our_draws), ("none", torchs_draws)]
)
def test_a_checkpoint_inside_compiled_code(kind, draws):
    is_one_graph = kind == "none" and draws is our_draws
    assert_as_plain(compiled(checkpointed, fullgraph=is_one_graph), kind, draws)


def test_a_compiled_checkpoint_without_draws_stays_in_the_graph():
    x = torch.ones(3, requires_grad=True)
    with ak.cuda_sampling():
        assert torch.equal(compiled(checkpointed, fullgraph=True)(torch.sin, x), x.sin())


@pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor")  # Dynamo reads it.
def test_compiled_code_that_enters_the_context_itself():
    def run(inner, layer, x):
        with ak.cuda_sampling(layer.args[0]):
            return inner(partial(torchs_draws, None), x)

    torch.testing.assert_close(
        train(compiled(partial(run, checkpointed))), train(partial(run, plainly))
    )


@pytest.mark.parametrize("draws", [our_draws, torchs_draws])
def test_a_whole_graph_that_cannot_repeat_a_draw_raises(draws):
    with pytest.raises(Exception, match=r"compiled checkpoint.* Compile without fullgraph"):
        train(compiled(checkpointed, fullgraph=True), draws=draws)


@pytest.mark.slow
def test_a_compiled_backward_that_repeats_a_draw_raises():
    def layer(x):  # As a stored program calls it, with none of our Python around.
        return (x * torch.ops.ascend._exponential_noise(x.detach(), state, 1.0, 256, False)).sin()

    state, x = torch.zeros(2, dtype=torch.int64), torch.ones(9, requires_grad=True)
    out = compiled(checkpointed, fullgraph=True)(layer, x)
    with pytest.raises(RuntimeError, match="a compiled backward pass is repeating this draw"):
        out.sum().backward()


def test_a_hook_on_a_compiled_result_may_draw():
    x, generator = torch.zeros(9, requires_grad=True), ak.PhiloxGenerator(1)
    out = compiled(torch.sin)(x)
    out.register_hook(lambda grad: ak.exponential_(grad.clone(), generator=generator))
    out.sum().backward()
    assert torch.equal(x.grad, ak.exponential_(torch.empty(9), generator=ak.PhiloxGenerator(1)))


def test_a_whole_graph_without_gradients_may_draw_in_a_checkpoint():
    x, layers = torch.ones(4, 16), [partial(our_draws, ak.PhiloxGenerator(1)) for _ in "ab"]
    results = []
    for run, layer in zip((compiled(checkpointed, fullgraph=True), plainly), layers, strict=True):
        torch.manual_seed(0)
        with torch.no_grad():
            results.append(run(layer, x))
    torch.testing.assert_close(*results)


def test_a_draw_that_a_memory_budget_moves_into_backward_raises():
    x = torch.ones(9, requires_grad=True)
    with torch._functorch.config.patch(activation_memory_budget=0):
        out = compiled(lambda x: x * ak.exponential_(torch.empty_like(x)))(x)
    with pytest.raises(RuntimeError, match="a compiled backward pass is repeating this draw"):
        out.sum().backward()
