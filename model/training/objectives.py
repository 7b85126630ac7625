"""Losses on channel averages (N, C) and their targets (N,)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from model.descriptor import describe_for_training
from model.training.processes import gather


class Contrastive(nn.Module):
    """InfoNCE: each view must pick out its photo's other view among those of every process."""

    def __init__(self, temperature: float) -> None:
        super().__init__()
        self.temperature = temperature

    def forward(self, averages: Tensor, photos: Tensor) -> Tensor:
        descriptors = gather(describe_for_training(averages))
        photos = gather(photos)
        # All values are positive, so all cosines are high. Centring spreads them out.
        centred = functional.normalize(descriptors - descriptors.mean(dim=0))
        itself = torch.eye(len(photos), dtype=torch.bool, device=photos.device)
        logits = (centred @ centred.T / self.temperature).masked_fill(itself, -torch.inf)
        partners = (photos[:, None] == photos) & ~itself
        return -logits.log_softmax(dim=1)[partners].mean()


class Softmax(nn.Module):
    """The paper's objective: cross-entropy over classes. The classifier is not kept."""

    def __init__(self, dimensions: int, classes: int) -> None:
        super().__init__()
        self.classifier = nn.Linear(dimensions, classes)
        nn.init.zeros_(self.classifier.weight)  # a random head would disturb pretrained weights
        nn.init.zeros_(self.classifier.bias)

    def forward(self, averages: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(self.classifier(averages), labels)
