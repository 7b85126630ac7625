"""The DINOv2 vision transformer (Oquab et al., 2023), under the published weights' key names."""

import torch
from torch import Tensor, nn
from torch.nn import functional

PATCH = 14
GRID = 37  # patches a side at the size it was trained for
HEAD_WIDTH = 64
DEPTH = 12


class Embeddings(nn.Module):
    """Pictures (N, 3, H, W) to tokens (N, 1 + patches, width), the class token first."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width))
        self.mask_token = nn.Parameter(torch.zeros(1, width))  # stored, but only for pretraining
        self.position_embeddings = nn.Parameter(torch.zeros(1, 1 + GRID**2, width))
        self.patch_embeddings = nn.ModuleDict({"projection": nn.Conv2d(3, width, PATCH, PATCH)})

    def forward(self, pictures: Tensor) -> Tensor:
        patches = self.patch_embeddings["projection"](pictures)
        grid = self.position_embeddings[:, 1:].view(1, GRID, GRID, -1).permute(0, 3, 1, 2)
        patches = patches + functional.interpolate(grid, patches.shape[2:], mode="bicubic")
        class_token = self.cls_token + self.position_embeddings[:, :1]
        # Not len(pictures), which an export to ONNX would take for a constant.
        class_tokens = class_token.expand(pictures.shape[0], -1, -1)
        return torch.cat([class_tokens, patches.flatten(2).transpose(1, 2)], dim=1)


class Scale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lambda1 = nn.Parameter(torch.ones(width))

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens * self.lambda1


class Layer(nn.Module):
    """Self-attention and a perceptron, on tokens (N, T, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, 1e-6)
        self.norm2 = nn.LayerNorm(width, 1e-6)
        self.layer_scale1 = Scale(width)
        self.layer_scale2 = Scale(width)
        inputs = nn.ModuleDict(
            {name: nn.Linear(width, width) for name in ("query", "key", "value")}
        )
        output = nn.ModuleDict({"dense": nn.Linear(width, width)})
        self.attention = nn.ModuleDict({"attention": inputs, "output": output})
        self.mlp = nn.ModuleDict(
            {"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)}
        )

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.norm1(tokens)
        query, key, value = (
            linear(normed).unflatten(2, (-1, HEAD_WIDTH)).transpose(1, 2)
            for linear in self.attention["attention"].children()
        )
        by_head = functional.scaled_dot_product_attention(query, key, value)
        mixed = by_head.transpose(1, 2).flatten(2)
        tokens = tokens + self.layer_scale1(self.attention.get_submodule("output.dense")(mixed))
        hidden = functional.gelu(self.mlp["fc1"](self.norm2(tokens)))
        result: Tensor = tokens + self.layer_scale2(self.mlp["fc2"](hidden))
        return result


class DINOv2(nn.Module):
    """One stage, whose output is the class token as (N, width, 1, 1)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embeddings = Embeddings(width)
        self.encoder = nn.ModuleDict(
            {"layer": nn.Sequential(*(Layer(width) for _ in range(DEPTH)))}
        )
        self.layernorm = nn.LayerNorm(width, 1e-6)

    def forward(self, pictures: Tensor) -> Tensor:
        token: Tensor = self.layernorm(self.encoder["layer"](self.embeddings(pictures))[:, 0])
        return token[:, :, None, None]

    def stages(self) -> list[nn.Module]:
        return [self]


def small() -> DINOv2:
    return DINOv2(384)


def base() -> DINOv2:
    return DINOv2(768)
