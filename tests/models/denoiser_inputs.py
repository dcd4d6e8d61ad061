"""The inputs that `denoiser_rules` gets wrong or lacks, and other ways to call a model."""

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
_CAMERA = torch.cat([torch.eye(4).flatten(), torch.full([4], 3.0)])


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


def _ltx_with_audio(model):
    audio = dict(audio_hidden_states=noise(7, CHANNELS), audio_num_frames=7)
    return _ltx(model) | audio | dict(audio_encoder_hidden_states=text(), sigma=times())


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
    return dict(
        timestep=128 * times(1, FRAMES),
        encoder_hidden_states=text()[:, None],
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
    "CosmosControlNet": lambda _: dict(
        controls_latents=video(),
        latents=video(),
        condition_mask=video(1),
        padding_mask=torch.ones(1, 1, SIDE, SIDE),
    ),
    "DiT": lambda _: dict(class_labels=positions(BATCH)),
    "DreamLite": lambda _: dict(hidden_states=image(WIDTH)),
    "EasyAnimate": lambda _: dict(encoder_hidden_states_t5=None),
    "ErnieImage": lambda _: dict(text_lens=text_mask().sum(1)),
    "Flux3/reference": lambda _: dict(
        image_cond_hidden_states=noise(4, CHANNELS), image_cond_ids=positions(4, 4)
    ),
    "FluxControlNet": lambda _: dict(controlnet_cond=packed()),
    "GlmImage": lambda _: dict(
        prior_token_id=positions(BATCH, PATCHES), prior_token_drop=torch.arange(BATCH) > 0
    ),
    "Helios/history": lambda _: dict(
        indices_hidden_states=positions(BATCH, FRAMES),
        latents_history_short=video(frames=2),
        indices_latents_history_short=positions(BATCH, 2),
    ),
    "HiDreamImage": lambda _: dict(
        img_ids=None, encoder_hidden_states_llama3=torch.stack([text()] * 3)
    ),
    "HunyuanDiT": _hunyuan_dit,
    "HunyuanDiT2DControlNet": lambda it: _hunyuan_dit(it) | dict(controlnet_cond=image()),
    "HunyuanVideoFramepack": lambda _: dict(
        indices_latents=torch.arange(FRAMES),
        latents_clean=video(frames=2),
        indices_latents_clean=torch.arange(2),
        latents_history_2x=video(frames=2),
        indices_latents_history_2x=torch.arange(2),
        latents_history_4x=video(frames=4),
        indices_latents_history_4x=torch.arange(4),
    ),
    "Ideogram4": lambda _: dict(
        hidden_states=noise(JOINT, CHANNELS),
        position_ids=positions(BATCH, JOINT, 3),
        encoder_hidden_states=noise(JOINT, WIDTH),
        segment_ids=torch.ones(BATCH, JOINT).long(),
        indicator=torch.tensor([[3] * WORDS + [2] * PATCHES] * BATCH),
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
    "LTXVideo/per_token": lambda _: dict(timestep=times(FRAMES * PATCHES)),
    "LTX2Video": _ltx_with_audio,
    "LuminaNextDiT": lambda _: dict(
        image_rotary_emb=embeddings.get_2d_rotary_pos_embed_lumina(16, 8, 8),
        cross_attention_kwargs={},
    ),
    "MiniMaxH3": lambda _: _minimax("video", "audio") | dict(audio_hidden_states=packed()),
    "MiniMaxH3Image": lambda _: _minimax("image") | dict(pdd_step_index=1),
    "MiniMaxMusic3": lambda _: dict(hidden_states=noise(CHANNELS, WORDS)),
    "OmniGen": lambda _: dict(
        hidden_states=image(),
        input_ids=positions(BATCH, WORDS),
        input_img_latents=[],
        input_image_sizes={},
        attention_mask=torch.ones(BATCH, JOINT + 1, JOINT + 1),
        position_ids=torch.arange(JOINT + 1).expand(BATCH, -1),
    ),
    "Prior": lambda _: dict(hidden_states=noise(WIDTH)),
    "QwenImage21": lambda _: dict(
        hidden_states=noise(8, CHANNELS),
        img_shapes=[[(1, 2, 4)]] * BATCH,
        img_mask=(torch.arange(WORDS + 2) >= WORDS).expand(BATCH, -1),
    ),
    "QwenImage/zero_cond_t": lambda _: dict(img_shapes=[[(1, 2, 3), (1, 1, 3)]] * BATCH),
    "QwenImageControlNet": lambda _: dict(controlnet_cond=packed()),
    "RFD4Proteina": lambda _: dict(
        bb_ca=noise(WORDS, 3),
        local_latents=noise(WORDS, CHANNELS),
        padding_mask=text_mask(),
        conditioning=dict(
            is_in_context_conditioning=~text_mask(), supports_local_latent=text_mask()
        ),
    ),
    "SanaWM": _sana_world,
    "SanaWM/camera": lambda _: dict(camera_conditions=_CAMERA.expand(BATCH, FRAMES, -1)),
    "SanaWMLTX2Refiner": _refiner,
    "SanaControlNet": lambda _: dict(controlnet_cond=image()),
    "SD3ControlNet": lambda _: dict(controlnet_cond=image()),
    "SkyReelsV2/per_frame": lambda _: dict(timestep=times(FRAMES), enable_diffusion_forcing=True),
    "StableAudioDiT": lambda _: dict(
        hidden_states=noise(CHANNELS, 7),
        global_hidden_states=noise(1, WIDTH),
        rotary_embedding=embeddings.get_1d_rotary_pos_embed(
            8, 8, use_real=True, repeat_interleave_real=False
        ),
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
    "WanAnimate": lambda _: dict(
        hidden_states=video(2 * CHANNELS + 4),
        pose_hidden_states=video(frames=FRAMES - 1),
        face_pixel_values=noise(3, 4 * FRAMES - 7, 8, 8),
    ),
    "WanAnimate2": _wan_reference,
    "WanVACE": lambda _: dict(control_hidden_states=video()),
    "ZImage": _z_image,
    "ZImageControlNet": lambda it: _z_image(it) | dict(control_context=list(video(frames=1))),
}
