"""Two-layer random models of each family, and one way to run any model."""

import torch
import transformers

LAYERS = 2
_SHARED = dict(
    vocab_size=64,
    hidden_size=32,
    intermediate_size=40,
    num_hidden_layers=LAYERS,
    num_attention_heads=4,
    pad_token_id=0,
    bos_token_id=1,
    eos_token_id=2,
    # Weights this large put the gates where the two GELU forms differ.
    initializer_range=0.3,
)
_DECODER = dict(_SHARED, num_key_value_heads=2, head_dim=8)
_T5 = dict(
    vocab_size=64,
    d_model=32,
    d_ff=40,
    d_kv=8,
    num_heads=4,
    num_layers=LAYERS // 2,
    num_decoder_layers=LAYERS // 2,
    decoder_start_token_id=0,
    feed_forward_proj="gated-gelu",
)
_MODERNBERT = dict(_SHARED, cls_token_id=1, sep_token_id=2, mlp_dropout=0.1, local_attention=4)


def build(family, **settings):
    if family == "t5":
        auto, base = transformers.AutoModelForSeq2SeqLM, _T5
    elif family == "modernbert":
        auto, base = transformers.AutoModelForMaskedLM, _MODERNBERT
    else:
        auto, base = transformers.AutoModelForCausalLM, _DECODER
    torch.manual_seed(0)
    return auto.from_config(transformers.AutoConfig.for_model(family, **base | settings))


def tokens():
    return torch.randint(3, 64, (2, 7), generator=torch.Generator().manual_seed(1))


def logits_and_gradients(model, **inputs):
    """Seeded, so that two models in training mode drop the same values."""
    torch.manual_seed(2)
    model.zero_grad()
    output = model(**(inputs or dict(input_ids=tokens(), labels=tokens())))
    output.loss.backward()
    gradients = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    return {"logits": output.logits.detach(), **gradients}


def worst_error(actual, expected):
    """The largest difference in any tensor, relative to that tensor's largest value."""
    assert actual.keys() == expected.keys()
    errors = [
        (actual[name] - tensor).abs().max().double() / tensor.abs().max().clamp(min=1e-30)
        for name, tensor in expected.items()
    ]
    return torch.stack(errors).max().item()
