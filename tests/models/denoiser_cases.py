"""What the rules of `denoiser_rules` get wrong, and other ways to set a model up."""

import torch
from diffusers.models import embeddings
from diffusers.models.transformers.transformer_wan_animate_2 import WanAnimate2KVCache

from models.denoiser_rules import (
    BATCH,
    CHANNELS,
    FRAMES,
    PATCHES,
    SIDE,
    WIDTH,
    WORDS,
    image,
    noise,
    packed,
    positions,
    text,
    text_mask,
    times,
    video,
)

GRID = SIDE // 2
JOINT = WORDS + PATCHES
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
        caption_channels=[WIDTH] * 2, llama_layers=[0, 1, 2], max_resolution=(6, 6)
    )
    | dict(axes_dims_rope=(4, 6, 6)),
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
    "NucleusMoEImage": dict(num_layers=5, capacity_factors=2.0),
    "OmniGen": dict(pad_token_id=0)
    | dict(rope_scaling=dict(short_factor=[1.0] * 8, long_factor=[2.0] * 8, type="su")),
    "PixArt": dict(caption_channels=WIDTH),
    "PRX": dict(axes_dim=[8, 8]),
    "QwenImage": dict(out_channels=1),
    "QwenImage/zero_cond_t": dict(zero_cond_t=True),
    "RFD4Proteina": dict(pair_repr_dim=8, dim_cond=8, tri_mult_c=8),
    "Sana": dict(patch_size=2, qk_norm="rms_norm_across_heads"),
    "SanaControlNet": dict(patch_size=2),
    "SanaWM": dict(softmax_every_n=2, chunk_plucker_post_attn_blocks=2),
    "SD3/dual_attention": dict(dual_attention_layers=(0,), qk_norm="rms_norm"),
    "Transformer": dict(patch_size=None),
    "Transformer/ada_norm": dict(norm_type="ada_norm", num_embeds_ada_norm=10),
    "WanAnimate": dict(
        in_channels=2 * CHANNELS + 4, latent_channels=CHANNELS, motion_encoder_size=8
    )
    | dict(motion_encoder_channel_sizes={"4": 8, "8": 8}, motion_style_dim=8, motion_dim=4)
    | dict(motion_encoder_dim=8, face_encoder_hidden_dim=16, inject_face_latents_blocks=2),
    "WanAnimate2": dict(in_dim=2 * CHANNELS, use_img_emb=False),
    "WanVACE": dict(vace_layers=[0]),
    "ZImageControlNet": dict(control_layers_places=[0, 1], control_in_dim=CHANNELS),
}


def _frames_first(_):
    return dict(hidden_states=video().transpose(1, 2))


def _any_flow(model):
    return _frames_first(model) | dict(timestep=times(FRAMES), r_timestep=times(FRAMES))


def _hunyuan_dit(_):
    tables = embeddings.get_2d_rotary_pos_embed(
        16, ((0, 0), (GRID, GRID)), (GRID, GRID), output_type="pt"
    )
    return dict(image_rotary_emb=tables)


def _ltx(_):
    return dict(
        hidden_states=noise(FRAMES * PATCHES, CHANNELS), num_frames=FRAMES, height=GRID, width=GRID
    )


def _minimax(*kinds):
    """Text comes first, and then the tokens of each kind."""
    counts = [WORDS, *[PATCHES] * len(kinds)]
    indices = torch.arange(sum(counts)).split(counts)
    tags = torch.tensor([1, 0, 2][: len(counts)]).repeat_interleave(torch.tensor(counts))
    named = {f"{kind}_indices": it for kind, it in zip(["text", *kinds], indices, strict=True)}
    named |= dict(token_tags=tags, timestep_indices=tags % 2, position_ids=positions(len(tags), 3))
    return named | dict(hidden_states=packed(4 * CHANNELS))


def _cosmos3(_):
    count = FRAMES * PATCHES
    words, patches = torch.arange(WORDS + count).split([WORDS, count])
    return dict(
        input_ids=positions(WORDS),
        text_indexes=words,
        position_ids=positions(3, WORDS + count),
        und_len=WORDS,
        sequence_length=WORDS + count,
        vision_tokens=[video()[:1]],
        vision_token_shapes=[(FRAMES, GRID, GRID)],
        vision_sequence_indexes=patches,
        vision_mse_loss_indexes=patches,
        vision_timesteps=torch.rand(count),
        vision_noisy_frame_indexes=[torch.arange(FRAMES)],
    )


def _speech_to_video(_):
    """It takes one sample."""

    def grid(*sizes):
        return [torch.arange(size) for size in sizes]

    return dict(
        hidden_states=torch.randn(1, FRAMES, SIDE, SIDE, CHANNELS),
        encoder_hidden_states=text()[:1],
        audio_hidden_states=torch.randn(1, 7, CHANNELS),
        reference_hidden_states=torch.randn(1, 1, SIDE, SIDE, CHANNELS),
        memory_hidden_states=[torch.randn(1, n, 2 * n, 2 * n, CHANNELS) for n in (4, 2, 1)],
        timestep=times()[:1],
        pooled_projections=noise(WIDTH)[:1],
        reference_rope_pos=grid(1, GRID, GRID),
        memory_rope_pos=[grid(1, 1, 1)] * 3,
        audio_rope_pos=torch.arange(7),
    )


def _sana_world(_):
    camera = torch.cat([torch.eye(4).flatten(), torch.full([4], 3.0)]).expand(BATCH, FRAMES, -1)
    return dict(
        timestep=128 * times(1, FRAMES),
        encoder_hidden_states=text()[:, None],
        camera_conditions=camera,
        chunk_plucker=video(48),
    )


def _refiner(model):
    tables = model.build_rotary_emb_for_absolute_positions(BATCH, [0], GRID, GRID, "cpu", 24.0)
    return dict(hidden_states=packed(), timestep=times(PATCHES), video_rotary_emb=tables)


def _wan_reference(_):
    lists = dict(hidden_states=video(), condition_latents=video(), encoder_hidden_states=text())
    return {name: list(batch) for name, batch in lists.items()} | dict(
        kv_cache=WanAnimate2KVCache(2),
        kv_cache_mode="extract",
        seq_len=FRAMES * PATCHES,
        offset_grid_sizes=torch.tensor([[FRAMES, GRID, GRID]] * BATCH),
    )


def _z_image(_):
    return dict(x=list(video(frames=1)), cap_feats=list(text()))


INPUTS = {
    "AceStep": lambda _: dict(context_latents=packed()),
    "AnyFlow": _any_flow,
    "AnyFlowFAR": lambda it: _any_flow(it) | dict(chunk_partition=[1, 2]),
    "BriaFibo": lambda _: dict(text_encoder_layers=[text() for _ in range(3)]),
    "BriaFibo2": lambda _: dict(encoder_hidden_states=noise(2, WORDS, WIDTH)),
    "CogVideoX": _frames_first,
    "ConsisID": _frames_first,
    "Cosmos3Omni": _cosmos3,
    "Cosmos/per_frame": lambda _: dict(timestep=times(1, FRAMES, 1, 1)),
    "CosmosControlNet": lambda _: (
        dict(controls_latents=video(), latents=video(), condition_mask=video(1))
        | dict(padding_mask=torch.ones(1, 1, SIDE, SIDE))
    ),
    "DiT": lambda _: dict(class_labels=positions(BATCH)),
    "DreamLite": lambda _: dict(hidden_states=image(WIDTH)),
    "EasyAnimate": lambda _: dict(encoder_hidden_states_t5=None),
    "ErnieImage": lambda _: dict(text_lens=text_mask().sum(1)),
    "FluxControlNet": lambda _: dict(controlnet_cond=packed()),
    "GlmImage": lambda _: dict(
        prior_token_id=positions(BATCH, PATCHES), prior_token_drop=torch.arange(BATCH) > 0
    ),
    "HiDreamImage": lambda _: dict(
        img_ids=None, encoder_hidden_states_llama3=torch.stack([text()] * 3)
    ),
    "HunyuanDiT": _hunyuan_dit,
    "HunyuanDiT2DControlNet": lambda it: _hunyuan_dit(it) | dict(controlnet_cond=image()),
    "HunyuanVideoFramepack": lambda _: (
        dict(indices_latents=torch.arange(FRAMES))
        | dict(latents_clean=video(frames=2), indices_latents_clean=torch.arange(2))
        | dict(latents_history_2x=video(frames=2), indices_latents_history_2x=torch.arange(2))
        | dict(latents_history_4x=video(frames=4), indices_latents_history_4x=torch.arange(4))
    ),
    "Ideogram4": lambda _: (
        dict(hidden_states=noise(JOINT, CHANNELS), position_ids=positions(BATCH, JOINT, 3))
        | dict(
            encoder_hidden_states=noise(JOINT, WIDTH), segment_ids=torch.ones(BATCH, JOINT).long()
        )
        | dict(indicator=torch.tensor([[3] * WORDS + [2] * PATCHES] * BATCH))
    ),
    "JoyImageEditPlus": lambda _: dict(
        hidden_states=noise(PATCHES, CHANNELS, 1, 2, 2), shape_list=[[(1, GRID, GRID)]] * BATCH
    ),
    "Kandinsky6": lambda _: dict(audio_hidden_states=noise(7, CHANNELS)),
    "Kandinsky6SR": lambda _: dict(hidden_states=noise(1, 8, 8, 2 * CHANNELS + 1)),
    "Krea2": lambda _: dict(
        encoder_hidden_states=noise(WORDS, 2, WIDTH), position_ids=positions(JOINT, 3)
    ),
    "KandinskyS2V": _speech_to_video,
    "Latte": lambda _: dict(encoder_attention_mask=None),
    "LongCatAudioDiT": lambda _: dict(hidden_states=packed(), latent_cond=packed()),
    "LTXVideo": _ltx,
    "LTX2Video": lambda it: (
        _ltx(it)
        | dict(audio_hidden_states=noise(7, CHANNELS), audio_num_frames=7)
        | dict(audio_encoder_hidden_states=text(), sigma=times())
    ),
    "LuminaNextDiT": lambda _: dict(
        image_rotary_emb=embeddings.get_2d_rotary_pos_embed_lumina(16, 8, 8),
        cross_attention_kwargs={},
    ),
    "MiniMaxH3": lambda _: _minimax("video", "audio") | dict(audio_hidden_states=packed()),
    "MiniMaxH3Image": lambda _: _minimax("image") | dict(pdd_step_index=1),
    "MiniMaxMusic3": lambda _: dict(hidden_states=noise(CHANNELS, WORDS)),
    "OmniGen": lambda _: (
        dict(hidden_states=image(), input_ids=positions(BATCH, WORDS), input_img_latents=[])
        | dict(input_image_sizes={}, attention_mask=torch.ones(BATCH, JOINT + 1, JOINT + 1))
        | dict(position_ids=torch.arange(JOINT + 1).expand(BATCH, -1))
    ),
    "Prior": lambda _: dict(hidden_states=noise(WIDTH)),
    "QwenImage21": lambda _: (
        dict(hidden_states=noise(8, CHANNELS), img_shapes=[[(1, 2, 4)]] * BATCH)
        | dict(img_mask=(torch.arange(WORDS + 2) >= WORDS).expand(BATCH, -1))
    ),
    "QwenImage/zero_cond_t": lambda _: dict(img_shapes=[[(1, 2, 3), (1, 1, 3)]] * BATCH),
    "QwenImageControlNet": lambda _: dict(controlnet_cond=packed()),
    "RFD4Proteina": lambda _: (
        dict(bb_ca=noise(WORDS, 3), local_latents=noise(WORDS, CHANNELS), padding_mask=text_mask())
        | dict(
            conditioning=dict(is_in_context_conditioning=torch.zeros(BATCH, WORDS)),
            token_type=positions(BATCH, WORDS) % 3,
            atom37_mask=torch.ones(BATCH, WORDS, 37).bool(),
        )
    ),
    "SanaWM": _sana_world,
    "SanaWMLTX2Refiner": _refiner,
    "SanaControlNet": lambda _: dict(controlnet_cond=image()),
    "SD3ControlNet": lambda _: dict(controlnet_cond=image()),
    "SkyReelsV2/per_frame": lambda _: dict(timestep=times(FRAMES), enable_diffusion_forcing=True),
    "StableAudioDiT": lambda _: (
        dict(hidden_states=noise(CHANNELS, 7), global_hidden_states=noise(1, WIDTH))
        | dict(
            rotary_embedding=embeddings.get_1d_rotary_pos_embed(
                8, 8, use_real=True, repeat_interleave_real=False
            )
        )
    ),
    "StableAudio3DiT": lambda _: dict(hidden_states=noise(CHANNELS, 7)),
    "T5FilmDecoder": lambda _: dict(
        encodings_and_masks=[(text(), text_mask())], decoder_input_tokens=packed()
    ),
    "Transformer/ada_norm": lambda _: dict(timestep=torch.tensor(3)),
    "TransformerTemporal": lambda _: dict(
        hidden_states=torch.cat([image()] * FRAMES), num_frames=FRAMES, encoder_hidden_states=None
    ),
    "Wan/per_token": lambda _: dict(timestep=times(FRAMES * PATCHES)),
    "WanAnimate": lambda _: (
        dict(hidden_states=video(2 * CHANNELS + 4), pose_hidden_states=video(frames=FRAMES - 1))
        | dict(face_pixel_values=noise(3, 4 * FRAMES - 7, 8, 8))
    ),
    "WanAnimate2": _wan_reference,
    "WanVACE": lambda _: dict(control_hidden_states=video()),
    "ZImage": _z_image,
    "ZImageControlNet": lambda it: _z_image(it) | dict(control_context=list(video(frames=1))),
}
