"""One of two ranks that share a vocabulary under verl's Megatron engine. See against_verl."""

import sys
import types

import torch
import torch.distributed as dist
from megatron.core import parallel_state
from verl.models.mcore import model_forward_fused
from verl.workers.engine.megatron import transformer_impl as engine

TEMPERATURE = 0.7


def objective(logprobs, entropy):
    return logprobs.flatten() @ torch.linspace(-1, 2, 6) - entropy.sum()


def check(size):
    parallel_state.initialize_model_parallel(size, create_gloo_process_groups=False)
    group = parallel_state.get_tensor_model_parallel_group()
    torch.manual_seed(0)
    hidden, weight = torch.randn(1, 6, 8).requires_grad_(), torch.randn(40, 8).requires_grad_()
    labels = torch.tensor([[0, 19, 20, 39, 7, 31]])
    whole = (hidden @ weight.T / TEMPERATURE).log_softmax(-1)
    expected = whole.gather(-1, labels[..., None])[..., 0], -(whole.exp() * whole).sum(-1)
    of_hidden, of_weight = torch.autograd.grad(objective(*expected), (hidden, weight))
    part = weight.detach().chunk(size)[group.rank()].requires_grad_()

    def compare(found, shape):
        torch.testing.assert_close(found, [x.view(shape) for x in expected])
        gradients = torch.autograd.grad(objective(*found), (hidden, part))
        dist.all_reduce(gradients[0], group=group)  # Megatron's layers do this.
        torch.testing.assert_close(gradients, (of_hidden, of_weight.chunk(size)[group.rank()]))

    for chunked in (False, True):
        config = dict(entropy_from_logits_with_chunking=chunked, entropy_from_logits_chunk_size=4)
        found = engine.MegatronEngineWithLMHead._lm_head_logits_processor(
            types.SimpleNamespace(engine_config=types.SimpleNamespace(**config)),
            hidden @ part.T,
            labels,
            torch.full(labels.shape, TEMPERATURE),
            calculate_entropy=True,
            **dict.fromkeys(["calculate_sum_pi_squared", "distillation_use_topk"], False),
            **dict.fromkeys(["distillation_only", "logits_processor_func", "batch", "data_format"]),
        )
        compare((found["log_probs"], found["entropy"]), (1, 6))
    head = model_forward_fused.linear_cross_entropy
    compare(head(hidden.transpose(0, 1), part, labels, TEMPERATURE, "none", group), (6,))
    parallel_state.destroy_model_parallel()


if __name__ == "__main__":
    rank, folder = sys.argv[1:]
    for name in ("entropy", "entropy_with_chunking", "log_probs_from_logits"):
        assert getattr(engine, f"vocab_parallel_{name}").__module__.startswith("ascend_kernels")
    dist.init_process_group("gloo", f"file://{folder}/store", rank=int(rank), world_size=2)
    check(1)
    check(2)
    dist.destroy_process_group()
