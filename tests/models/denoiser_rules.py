"""Tiny sizes and inputs for Diffusers' transformers, by the names of their parameters."""

import math

import torch

# No count of tokens equals the batch or the width, so a row on the wrong axis cannot broadcast.
BATCH, WIDTH, CHANNELS, WORDS, FRAMES, SIDE = 2, 32, 4, 5, 3, 6
PATCHES = (SIDE // 2) ** 2  # in one frame
_SIZES = {
    48: "intermediate_size ffn_dim ffn_hidden_size ff_dim ff_inner_dim d_ff text_intermediate_size"
    " moe_intermediate_dim",
    WIDTH: "hidden_size dim d_model model_dim embed_dim dit_dim token_dim model_channels"
    " joint_attention_dim caption_projection_dim cross_attention_dim cross_attention_dim_t5"
    " caption_channels text_dim text_embed_dim text_embed_2_dim text_emb_dim text_encoder_dim"
    " text_in_dim in_text_dim in_text_dim2 dit_text_dim text_hidden_dim context_in_dim cap_feat_dim"
    " pooled_projection_dim llm_features_dim image_embed_dim image_proj_dim image_dim embedding_dim"
    " cond_token_dim global_cond_dim global_states_input_dim cross_attention_input_dim"
    " audio_cross_attention_dim time_embed_dim time_embed_hidden_dim time_dim time_proj_dim"
    " condition_dim adaln_dim approximator_hidden_dim encoder_hidden_states_channels"
    " rope_max_seq_len vocab_size audio_vocab_size prior_vq_quantizer_codebook_size",
    16: "attention_head_dim head_dim d_kv cross_attention_head_dim audio_attention_head_dim"
    " linear_head_dim freq_dim multiple_of adaln_lora_dim pos_embed_max_size",
    8: "rotary_dim",
    SIDE: "sample_size sample_width sample_height",
    WORDS: "max_text_seq_length text_len text_len_t5 num_embeddings",
    CHANNELS: "in_channels out_channels in_visual_dim out_visual_dim in_audio_dim out_audio_dim"
    " audio_in_channels audio_out_channels cond_in_channels vace_in_channels io_channels input_dims"
    " latent_dim in_dim out_dim num_experts",
    2: "num_attention_heads num_heads n_heads nheads dit_heads num_key_value_heads num_kv_heads"
    " n_kv_heads num_key_value_attention_heads num_cross_attention_heads audio_num_attention_heads"
    " text_num_attention_heads text_num_key_value_heads norm_num_groups num_text_layers"
    # Two layers, since the last one often differs.
    " num_layers n_layers nlayers num_hidden_layers depth dit_depth num_visual_blocks"
    " n_controlnet_blocks",
    1: "num_single_layers num_single_dit_layers num_mmdit_layers mmdit_layers num_refiner_layers"
    " n_refiner_layers num_text_blocks num_audio_blocks num_layerwise_text_blocks"
    " num_refiner_text_blocks approximator_layers perceiver_num_layers",
}
_SIZE_OF = {name: size for size, names in _SIZES.items() for name in names.split()}
# Some models have no default for these.
_NEEDED = dict(in_channels=CHANNELS, patch_size=2, cross_attention_dim=WIDTH, sample_size=SIDE)
_ROTARY_AXES = "axes_dims_rope axes_dim_rope axes_dims rope_axes_dim rope_dim_list rope_dim"
_HEAD_OVER_AXES = {2: (8, 8), 3: (4, 6, 6), 4: (4, 4, 4, 4)}


def size(name, default):
    """The value for a constructor's parameter."""
    if default is None:
        return _NEEDED.get(name)
    if name in _ROTARY_AXES.split():
        return _HEAD_OVER_AXES[len(default)]
    return _SIZE_OF.get(name, default) if type(default) is int else default


def noise(*shape):
    return torch.randn(BATCH, *shape)


def times(*shape):
    """Powers of two, which bfloat16 holds exactly even after a model multiplies them by 1000."""
    return 0.5 ** (torch.arange(BATCH * math.prod(shape)) % 7 + 1).view(BATCH, *shape)


def text():
    return noise(WORDS, WIDTH)


def text_mask():
    """The last sample is padded."""
    return torch.arange(WORDS) < torch.tensor([[WORDS]] * (BATCH - 1) + [[WORDS - 2]])


def image(channels=CHANNELS):
    return noise(channels, SIDE, SIDE)


def video(channels=CHANNELS, frames=FRAMES):
    return noise(channels, frames, SIDE, SIDE)


def packed(channels=CHANNELS):
    return noise(PATCHES, channels)


def positions(*shape):
    return torch.randint(9, shape)


def latents(cls, parameters):
    if "visual_rope_pos" in parameters:
        return video().movedim(1, -1)
    if "3D" in cls.__name__:
        return video()
    is_packed = parameters.keys() & {"txt_ids", "img_shapes", "position_ids"}
    return packed() if is_packed or "1D" in cls.__name__ else image()


def _axes(config):
    return len(config["axes_dims_rope"])


_INPUTS = {
    "timestep timesteps t decoder_noise_time bb_ca_time local_latents_time": lambda _: times(),
    "encoder_hidden_states encoder_hidden_states_2 encoder_hidden_states_t5 text_bth"
    " inputs_embeds": lambda _: text(),
    "image_embeds": lambda _: noise(3, WIDTH),
    "encoder_attention_mask encoder_attention_mask_2 encoder_hidden_states_mask encoder_mask"
    " text_embedding_mask text_embedding_mask_t5": lambda _: text_mask(),
    "pooled_projections pooled_embeds proj_embedding global_hidden_states": lambda _: noise(WIDTH),
    "original_size target_size crop_coords": lambda _: torch.full((BATCH, 2), SIDE),
    "guidance": lambda config: times() if config.get("guidance_embeds") else None,
    "timestep_r": lambda config: times() if config.get("use_meanflow", True) else None,
    "img_ids": lambda config: positions(PATCHES, _axes(config)),
    "txt_ids": lambda config: positions(WORDS, _axes(config)),
    "img_shapes": lambda _: [[(1, SIDE // 2, SIDE // 2)]] * BATCH,
    "visual_rope_pos": lambda _: [torch.arange(n) for n in (FRAMES, SIDE // 2, SIDE // 2)],
    "text_rope_pos": lambda _: torch.arange(WORDS),
    "return_dict": lambda _: False,
}
INPUT_OF = {name: make for names, make in _INPUTS.items() for name in names.split()}
