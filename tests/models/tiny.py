"""A tiny random model of any Transformers family, made by shrinking its default configuration."""

import inspect
import re

import torch
import transformers
from transformers.models.auto import modeling_auto

from integrations.small_models import tokens

VOCABULARY = 96
_SIZES = {
    VOCABULARY: "vocab_size vocab_size_per_layer_input src_vocab_size tgt_vocab_size"
    " decoder_vocab_size",
    128: "mamba_d_ssm",
    64: "hidden_size d_model n_embd embed_dim emb_dim dim embedding_size hidden_dim"
    " word_embed_proj_dim lru_width out_hidden_size output_dim",
    48: "intermediate_size d_ff ffn_dim n_inner encoder_ffn_dim decoder_ffn_dim ffn_hidden_size dff"
    " d_inner intermediate_size_mlp dense_intermediate_size shared_intermediate_size",
    24: "moe_intermediate_size shared_expert_intermediate_size expert_ffn_hidden_size"
    " moe_shared_expert_intermediate_size kv_lora_rank q_lora_rank o_lora_rank",
    16: "head_dim d_kv d_head kv_channels v_head_dim qk_head_dim global_head_dim index_head_dim"
    " linear_key_head_dim linear_value_head_dim hidden_size_per_layer_input mamba_d_state"
    " state_size ssm_state_size swa_head_dim swa_v_head_dim mamba_d_head linear_head_dim",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim mamba_chunk_size chunk_size mamba_n_heads",
    4: "num_attention_heads n_head n_heads num_heads encoder_attention_heads attention_heads"
    " decoder_attention_heads num_key_value_heads num_experts num_local_experts n_routed_experts"
    " moe_num_experts linear_num_key_heads linear_num_value_heads index_n_heads linear_num_heads"
    " zero_expert_num num_global_key_value_heads",
    2: "num_experts_per_tok num_experts_per_token moe_topk moe_k top_k_experts depth",
    1: "n_shared_experts n_group topk_group n_groups mamba_n_groups first_k_dense_replace"
    " num_dense_layers",
    0: "num_kv_shared_layers",
}
_SIZE_OF = {name: size for size, names in _SIZES.items() for name in names.split()}
# Some families have no default for these.
_NEEDED = {"num_experts_per_tok", "n_routed_experts", "n_group", "topk_group", "head_dim"}
_NEEDED |= {"num_key_value_heads", "n_shared_experts", "vocab_size"}
_DEPTHS = "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers"
_DEPTHS = [*_DEPTHS.split(), "num_decoder_layers", "num_encoder_layers"]
_LARGEST = 30e6  # parameters
_HEADS = {
    "AutoModelForSeq2SeqLM": modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    "AutoModelForCausalLM": modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    "AutoModelForMaskedLM": modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    "AutoModelForImageTextToText": modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
}
FAMILIES = sorted({family for names in _HEADS.values() for family in names})
_HAS_SECTIONS = re.compile(r"qwen.*(vl|omni).*text|glm(4v|_ocr|_image).*text|paddleocr_vl_text")
# What the rules above get wrong.
_SETTINGS = {
    "esm": dict(position_embedding_type="rotary", pad_token_id=1, mask_token_id=2),
    "bamba": dict(attn_layer_indices=[1]),
    "falcon_h1": dict(mamba_d_head=16),
    "granitemoehybrid": dict(layer_types=["mamba", "attention"]),
    "lfm2_moe": dict(layer_types=["conv", "full_attention"]),
    "longt5": dict(feed_forward_proj="gated-gelu", dense_act_fn="gelu_new", is_gated_act=True),
    "mamba2": dict(num_heads=8),
    "mimo_v2_flash": dict(num_key_value_heads=2),
    "mistral4": dict(head_dim=16),
    "reformer": dict(is_decoder=True, axial_pos_embds=False, attn_layers=["local"])
    | dict(hidden_dropout_prob=0.0, local_attention_probs_dropout_prob=0.0),  # It seeds its own.
    "t5": dict(feed_forward_proj="gated-gelu", dense_act_fn="gelu_new", is_gated_act=True),
    "xmod": dict(default_language="en_XX"),
}


def _layers_of_each_kind(settings, depth):
    """Which layers to keep, so that each kind in the lists that describe them is still there."""
    lists = [v for v in settings.values() if isinstance(v, list) and len(v) == depth]
    kinds = [
        str([each[i] for each in lists if not isinstance(each[i], float)]) for i in range(depth)
    ]
    first = [kinds.index(kind) for kind in dict.fromkeys(kinds)][:4]
    return first if len(first) > 1 else [0, 1][:depth]


def _shrunk(settings):
    depth = next((settings[name] for name in _DEPTHS if type(settings.get(name)) is int), 0)
    kept, small = _layers_of_each_kind(settings, depth), {}
    for name, value in settings.items():
        if name == "per_layer_config":
            continue
        if isinstance(value, dict):
            value = _shrunk(value)
        elif isinstance(value, list) and len(value) == depth > 3:
            value = [value[i] for i in kept]
        elif name == "swiglu_limit" and value:
            value = 0.9  # No tiny model would reach the real one.
        elif name == "mrope_section":
            value = [2, 3, 3]
        elif type(value) is int and name in _DEPTHS:
            value = len(kept)
        elif type(value) is int and name.endswith(("token_id", "token_index", "_index")):
            value = min(value, 2 if name[:3] in ("pad", "bos", "eos", "dec") else VOCABULARY - 1)
        elif type(value) is int:
            value = min(value, _SIZE_OF.get(name, value))
        elif value is None and name in _NEEDED:
            value = _SIZE_OF[name]
        small[name] = value
    if small.get("qk_rope_head_dim") and "head_dim" in small:
        small["head_dim"] = small["qk_rope_head_dim"]
    if _HAS_SECTIONS.match(small.get("model_type", "")) and small.get("rope_parameters"):
        small["rope_parameters"]["mrope_section"] = [2, 3, 3]
    return small


def build(family, **settings):
    auto = getattr(transformers, next(head for head in _HEADS if family in _HEADS[head]))
    default = transformers.AutoConfig.for_model(family)
    small = _shrunk(default.to_dict()) | _SETTINGS.get(family, {}) | settings
    if default.is_encoder_decoder and small.get("decoder_start_token_id") is None:
        small["decoder_start_token_id"] = 0
    config = type(default).from_dict(small)
    with torch.device("meta"):
        if (size := auto.from_config(config).num_parameters()) > _LARGEST:
            raise MemoryError(f"{size} parameters are left after shrinking")
    torch.manual_seed(0)
    model = auto.from_config(config).float().eval()
    with torch.no_grad():
        # Norms start at 1 or 0, and gates near 0, where many mistakes would not show.
        for weight in model.parameters():
            if weight.is_floating_point():
                weight += 0.1 * torch.randn_like(weight)
    return model


def inputs(model):
    given = dict(input_ids=tokens())
    if model.config.is_encoder_decoder:
        given["decoder_input_ids"] = tokens()
    if "use_cache" in inspect.signature(model.forward).parameters:
        given["use_cache"] = False
    return given
