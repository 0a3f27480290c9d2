"""Architectures of many kinds, with small random weights. Each gives a module and its inputs."""

import timm
import torch
import torchvision
import transformers
from torch import nn


class Tensors(nn.Module):
    """Calls a model by keyword, and keeps the tensors that it returns."""

    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        result = self.model(**dict(zip(self.names, inputs, strict=True)))
        values = result.values() if hasattr(result, "values") else result
        return tuple(value for value in values if isinstance(value, torch.Tensor))


def image(size, channels=3):
    return torch.randn(1, channels, size, size)


def tokens(length=12):
    return torch.randint(3, 90, (2, length))


def mask(length=12):
    return (torch.arange(length) < torch.tensor([[length], [length - 4]])).long()


def vision(name, size=64, **options):
    return lambda: (torchvision.models.get_model(name, **options), (image(size),))


def segmenter(name):
    def make():
        return torchvision.models.get_model(name, weights_backbone=None), (image(64),)

    return make


def pyramid():
    make = torchvision.models.detection.backbone_utils.resnet_fpn_backbone
    return Tensors(make(backbone_name="resnet18", weights=None), ["x"]), (image(64),)


def video():
    return torchvision.models.video.r2plus1d_18(), (torch.randn(1, 3, 4, 32, 32),)


def from_timm(name, size=64, **options):
    return lambda: (timm.create_model(name, **options), (image(size),))


def from_transformers(name, inputs, **settings):
    def make():
        kind = getattr(transformers, name)
        given = inputs()
        return Tensors(kind(kind.config_class(**settings)), list(given)), tuple(given.values())

    return make


SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
}


def words():
    return {"input_ids": tokens(), "attention_mask": mask()}


def text(name, **settings):
    return from_transformers(name, words, **{**SMALL, "vocab_size": 99, **settings})


def decoder(name, **settings):
    usual = {"use_cache": False, "pad_token_id": 0, "num_key_value_heads": 2, "head_dim": 8}
    return text(name, **{**usual, **settings})


def translator(name, **settings):
    def inputs():
        return {**words(), "decoder_input_ids": tokens(5)}

    return from_transformers(name, inputs, vocab_size=99, use_cache=False, d_model=32, **settings)


def pixels(name, size=64, **settings):
    return from_transformers(name, lambda: {"pixel_values": image(size)}, **settings)


def waves(name):
    def inputs():
        return {"input_values": torch.randn(1, 4000)}

    return from_transformers(
        name, inputs, **SMALL, conv_dim=[16] * 7, num_conv_pos_embedding_groups=4
    )


LAYERS = {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in {"layers": 2, "attention_heads": 4, "ffn_dim": 64}.items()
}


def whisper_inputs():
    return {"input_features": torch.randn(2, 80, 100), "decoder_input_ids": tokens(5)}


class Recurrent(nn.Module):
    """From a waveform to letters, as DeepSpeech goes."""

    def __init__(self, cell):
        super().__init__()
        self.frames = nn.Conv1d(1, 24, 64, stride=32)
        self.cell = cell(24, 20, num_layers=2, bidirectional=True, batch_first=True)
        self.letters = nn.Linear(40, 29)

    def forward(self, wave):
        return self.letters(self.cell(self.frames(wave).transpose(1, 2))[0]).log_softmax(-1)


class Spectrogram(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.hann_window(400))
        self.mel = nn.Linear(201, 40, bias=False)

    def forward(self, wave):
        bins = torch.stft(wave, 400, 160, window=self.window, return_complex=True)
        return self.mel(torch.view_as_real(bins).square().sum(-1).transpose(1, 2))


def vocoder():
    config = transformers.SpeechT5HifiGanConfig(upsample_initial_channel=32, initializer_range=0.1)
    return transformers.SpeechT5HifiGan(config), (torch.randn(1, 12, 80),)


def resnet_backbone():
    return transformers.ResNetConfig(
        embedding_size=8,
        hidden_sizes=[8, 16, 24, 32],
        depths=[1] * 4,
        out_features=["stage2", "stage3", "stage4"],
    )


ARCHITECTURES = {
    # Vision
    "resnext": from_timm("resnext26ts"),
    "mobilenet_v3": vision("mobilenet_v3_small"),
    "efficientnet": vision("efficientnet_b0"),
    "shufflenet": vision("shufflenet_v2_x0_5"),
    "squeezenet": vision("squeezenet1_1"),
    "regnet": vision("regnet_y_400mf"),
    "googlenet": vision("googlenet", init_weights=False, aux_logits=False),
    "convnext_v2": from_timm("convnextv2_atto"),
    "vit": from_timm("vit_tiny_patch16_224", img_size=64, depth=2),
    "swin": from_timm("swin_tiny_patch4_window7_224", 112, img_size=112, depths=(2, 2, 1, 1)),
    "mobilevit": from_timm("mobilevit_xxs"),
    "ghostnet": from_timm("ghostnet_050"),
    "poolformer": from_timm("poolformer_s12"),
    "eva02": from_timm("eva02_tiny_patch14_224", 56, img_size=56, depth=2),
    "edgenext": from_timm("edgenext_xx_small"),
    "nfnet": from_timm("test_nfnet"),
    "r2plus1d": video,
    "clip_vision": pixels("CLIPVisionModel", **SMALL, image_size=64, patch_size=16),
    "dinov2": pixels("Dinov2Model", 56, hidden_size=32, num_hidden_layers=2, num_attention_heads=4),
    # Detection
    "resnet_fpn": pyramid,
    "cspdarknet": from_timm("cs3darknet_focus_s", features_only=True),
    "yolos": pixels("YolosForObjectDetection", **SMALL, image_size=[96, 96]),
    "detr": pixels(
        "DetrForObjectDetection", backbone_config=resnet_backbone(), d_model=32, **LAYERS
    ),
    "rt_detr": pixels(
        "RTDetrForObjectDetection",
        backbone_config=resnet_backbone(),
        encoder_in_channels=[16, 24, 32],
        decoder_in_channels=[32] * 3,
        encoder_hidden_dim=32,
        d_model=32,
        num_queries=10,
        initializer_range=0.2,
        **LAYERS,
    ),
    # Segmentation and depth
    "deeplab_v3": segmenter("deeplabv3_mobilenet_v3_large"),
    "lraspp": segmenter("lraspp_mobilenet_v3_large"),
    "segformer": pixels("SegformerForSemanticSegmentation", depths=[1] * 4),
    "dpt": pixels(
        "DPTForDepthEstimation",
        **{**SMALL, "num_hidden_layers": 4},
        image_size=64,
        backbone_out_indices=[0, 1, 2, 3],
        neck_hidden_sizes=[8, 16, 24, 32],
        fusion_hidden_size=16,
        initializer_range=0.1,
    ),
    # Text encoders
    "bert": text("BertModel"),
    "roberta": text("RobertaModel"),
    "distilbert": text("DistilBertModel", hidden_dim=64),
    "albert": text("AlbertModel", embedding_size=16),
    "deberta_v2": text("DebertaV2Model", relative_attention=True, pos_att_type=["p2c", "c2p"]),
    "mpnet": text("MPNetModel"),
    "modernbert": text("ModernBertModel", pad_token_id=0, local_attention=4),
    "clip_text": text("CLIPTextModel"),
    # Text decoders
    "gpt2": text("GPT2LMHeadModel", use_cache=False),
    "llama": decoder("LlamaForCausalLM"),
    "qwen3": decoder("Qwen3ForCausalLM"),
    "gemma3": decoder("Gemma3ForCausalLM", sliding_window=4),
    "phi3": decoder("Phi3ForCausalLM"),
    "gpt_neox": text("GPTNeoXForCausalLM", use_cache=False),
    "bloom": text("BloomForCausalLM", use_cache=False),
    "opt": text("OPTForCausalLM", use_cache=False, ffn_dim=64, word_embed_proj_dim=32),
    # PyTorch cannot export its default attention.
    "t5": translator("T5Model", d_kv=8, num_layers=2, attn_implementation="eager"),
    "bart": translator("BartForConditionalGeneration", **LAYERS),
    # Speech
    "whisper": from_transformers(
        "WhisperModel",
        whisper_inputs,
        d_model=32,
        max_source_positions=50,
        use_cache=False,
        **LAYERS,
    ),
    "wav2vec2": waves("Wav2Vec2ForCTC"),
    "wavlm": waves("WavLMModel"),
    "hifi_gan": vocoder,
    "lstm": lambda: (Recurrent(nn.LSTM), (torch.randn(2, 1, 640),)),
    "gru": lambda: (Recurrent(nn.GRU), (torch.randn(2, 1, 640),)),
    "spectrogram": lambda: (Spectrogram(), (torch.randn(1, 4000),)),
}
