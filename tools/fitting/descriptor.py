"""Training the projection: a spot's two descriptors must be nearer than any others of a batch."""

import numpy as np
import torch
from torch.nn import functional

from model.features import gradients
from model.features.projection import DIMENSIONS, MIRROR_SIGNS, Projection
from model.features.pyramid import Floats

HIDDEN = 160
BATCH = 768
LEARNING_RATE = 0.006
TEMPERATURE = 0.07
INPUT_GAIN = 14  # brings a histogram's entries to about unit size


def train_projection(first: Floats, second: Floats, steps: int, seed: int) -> Projection:
    """`first` and `second` are (N, gradients.SIZE), and their rows correspond."""
    torch.manual_seed(seed)
    mean = first.mean(axis=0)
    mean = (mean + mean[gradients.MIRRORED]) / 2
    pairs = torch.from_numpy((np.stack([first, second]) - mean) * INPUT_GAIN)
    hidden = torch.nn.Linear(gradients.SIZE, HIDDEN)
    output = torch.nn.Linear(HIDDEN, DIMENSIONS)
    signs = torch.from_numpy(MIRROR_SIGNS)
    mirror = torch.from_numpy(gradients.MIRRORED)
    optimiser = torch.optim.AdamW([*hidden.parameters(), *output.parameters()], weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.1)

    targets = torch.arange(min(BATCH, len(first)))
    for _ in range(steps):
        batch = pairs[:, torch.randint(len(first), targets.shape)]
        plain = output(hidden(batch).relu())
        mirrored = output(hidden(batch[..., mirror]).relu())
        ours, theirs = functional.normalize(plain + mirrored * signs, dim=2)
        loss = functional.cross_entropy(ours @ theirs.T / TEMPERATURE, targets)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()

    weights = hidden.weight.detach().numpy().T * INPUT_GAIN
    return Projection(
        hidden=np.ascontiguousarray(weights),
        hidden_bias=hidden.bias.detach().numpy() - mean @ weights,
        output=np.ascontiguousarray(output.weight.detach().numpy().T),
        output_bias=output.bias.detach().numpy() * (1 + MIRROR_SIGNS),
    )
