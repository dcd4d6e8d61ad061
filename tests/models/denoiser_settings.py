"""The sizes that `denoiser_rules` gets wrong, and other ways to set a model up."""

from models.denoiser_rules import CHANNELS, FRAMES, WIDTH

_SINGLE = dict(norm_type="ada_norm_single", caption_channels=WIDTH)
_COG = dict(sample_frames=4 * FRAMES - 3)
_HUNYUAN_DIT = dict(use_style_cond_and_image_meta_size=False)
_COSMOS = dict(max_size=(4, 8, 8))
SETTINGS = {
    "AceStep": dict(in_channels=2 * CHANNELS, audio_acoustic_hidden_dim=CHANNELS),
    "AnyFlowFAR": dict(chunk_partition=(1, 2), full_chunk_limit=1),
    "BriaFibo2": dict(injection_layer_ids=(1,), min_num_gist_tokens=3, max_num_gist_tokens=3),
    "CogVideoX": _COG,
    "ConsisID": _COG,
    "Cosmos": _COSMOS | dict(concat_padding_mask=False),  # That mask needs torchvision.
    "CosmosControlNet": _COSMOS | dict(in_channels=CHANNELS + 2, latent_channels=CHANNELS + 2),
    "Cosmos3Omni": dict(latent_channel=CHANNELS, patch_latent_dim=16, rope_axes_dim=(4, 2, 2)),
    "DreamLite": dict(in_channels=WIDTH),
    "EasyAnimate": dict(out_channels=CHANNELS),
    "HiDreamImage": dict(
        caption_channels=[WIDTH] * 2,
        llama_layers=[0, 1, 2],
        max_resolution=(6, 6),
        axes_dims_rope=(4, 6, 6),
    ),
    "HunyuanDiT2DControlNet": _HUNYUAN_DIT
    | dict(transformer_num_layers=6, conditioning_channels=4),
    "HunyuanDiT": _HUNYUAN_DIT | dict(num_layers=4),
    "HunyuanVideo/token_replace": dict(image_condition_type="token_replace"),
    "HunyuanVideoFramepack": dict(has_image_proj=True, has_clean_x_embedder=True),
    "Ideogram4": dict(mrope_section=(4, 2, 2)),
    "Kandinsky6": dict(visual_cond=False),
    "KandinskyS2V": dict(audio_inject_layers=(0,)),
    "Latte": _SINGLE | dict(video_length=FRAMES, num_embeds_ada_norm=10, out_channels=CHANNELS),
    "LTX2Video/modulated_text": dict(cross_attn_mod=True, audio_cross_attn_mod=True),
    "LuminaNextDiT": dict(num_kv_heads=2),
    "MiniMaxH3": dict(rope_freq_dim=2),
    "MiniMaxH3Image": dict(rope_freq_dim=2),
    "MotifVideo": dict(num_decoder_layers=1, num_single_layers=2, image_embed_dim=WIDTH),
    "NucleusMoEImage": dict(num_layers=5, capacity_factors=2.0, mlp_ratio=8.0),
    "OmniGen": dict(
        pad_token_id=0, rope_scaling=dict(short_factor=[1.0] * 8, long_factor=[2.0] * 8, type="su")
    ),
    "PixArt": dict(caption_channels=WIDTH),
    "PRX": dict(axes_dim=[8, 8]),
    "QwenImage": dict(out_channels=1),
    "QwenImage/zero_cond_t": dict(zero_cond_t=True),
    "RFD4Proteina": dict(
        pair_repr_dim=8,
        dim_cond=8,
        tri_mult_c=8,
        feats_seq=("xt_bb_ca", "xt_local_latents"),
        feats_cond_seq=("time_emb_bb_ca",),
        feats_pair_repr=("xt_bb_ca_pair_dists",),
    ),
    "Sana": dict(patch_size=2, qk_norm="rms_norm_across_heads"),
    "SanaControlNet": dict(patch_size=2),
    "SanaWM": dict(softmax_every_n=2, chunk_plucker_post_attn_blocks=2),
    "SD3/dual_attention": dict(dual_attention_layers=(0,), qk_norm="rms_norm"),
    "Transformer": dict(patch_size=None),
    "Transformer/ada_norm": dict(norm_type="ada_norm", num_embeds_ada_norm=10),
    "WanAnimate": dict(
        in_channels=2 * CHANNELS + 4,
        latent_channels=CHANNELS,
        motion_encoder_size=8,
        motion_encoder_channel_sizes={"4": 8, "8": 8},
        motion_style_dim=8,
        motion_dim=4,
        motion_encoder_dim=8,
        face_encoder_hidden_dim=16,
        inject_face_latents_blocks=2,
    ),
    "WanAnimate2": dict(in_dim=2 * CHANNELS, use_img_emb=False),
    "WanVACE": dict(vace_layers=[0]),
    "ZImageControlNet": dict(control_layers_places=[0, 1], control_in_dim=CHANNELS),
}
