"""A small class-conditional flow network for Fashion-MNIST, and its training."""

import gzip
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.functional import interpolate, pixel_shuffle, pixel_unshuffle, silu

import schedreg

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CLASSES = 10
NO_LABEL = CLASSES
SHAPE = 1, 28, 28
ITERATIONS, BATCH = 6_000, 64
UNLABELLED_SHARE = 0.15  # so that the network can be guided
EMBEDDING = 64


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.GroupNorm(4, width)
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.modulation = nn.Linear(EMBEDDING, 2 * width)

    def forward(self, x, condition):
        scale, shift = self.modulation(condition)[..., None, None].chunk(2, 1)
        hidden = self.first(silu(self.norm(x)))
        return x + self.second(silu(hidden * (1 + scale) + shift))


class Network(nn.Module):
    """A U-Net at 14 and 7 pixels, which predicts noise - data."""

    def __init__(self, fine=32, coarse=48):
        super().__init__()
        self.labels = nn.Embedding(CLASSES + 1, EMBEDDING)
        self.levels = nn.Linear(32, EMBEDDING)
        self.mix = nn.Linear(EMBEDDING, EMBEDDING)
        self.enter, self.leave = nn.Conv2d(4, fine, 3, padding=1), nn.Conv2d(fine, 4, 3, padding=1)
        self.down, self.up = nn.Conv2d(fine, coarse, 2, stride=2), nn.Conv2d(coarse, fine, 1)
        self.blocks = nn.ModuleList(map(Block, (fine, coarse, coarse, fine)))
        self.place = nn.Parameter(torch.zeros(1, fine, 14, 14))

    def forward(self, x, levels, labels):
        angles = levels[:, None] * torch.logspace(0, 1.5, 16, device=x.device)
        waves = torch.cat([angles.sin(), angles.cos()], 1)
        condition = silu(self.mix(silu(self.levels(waves) + self.labels(labels))))
        patches = pixel_unshuffle(x, 2).contiguous(memory_format=torch.channels_last)
        skip = self.blocks[0](self.enter(patches) + self.place, condition)
        hidden = self.blocks[2](self.blocks[1](self.down(skip), condition), condition)
        hidden = self.blocks[3](skip + interpolate(self.up(hidden), scale_factor=2), condition)
        return pixel_shuffle(self.leave(hidden), 2)


def read_training_set(folder):
    def read(name, header):
        content = gzip.decompress((Path(folder) / f"train-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header), device=DEVICE)

    return read("images-idx3", 16).view(-1, *SHAPE), read("labels-idx1", 8).long()


def train(folder, seed):
    torch.manual_seed(seed)
    images, labels = read_training_set(folder)
    network = Network().to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, ITERATIONS, pct_start=0.05)
    noise = schedreg.build(type="train_uniform", levels="flow", target="flow")
    for _ in range(ITERATIONS):
        picked = torch.randint(len(images), (BATCH,), device=DEVICE)
        x = images[picked] / 127.5 - 1
        is_unlabelled = torch.rand(BATCH, device=DEVICE) < UNLABELLED_SHARE
        told = labels[picked].masked_fill(is_unlabelled, NO_LABEL)
        batch, eps = noise.draw(BATCH, like=x).shaped_like(x), torch.randn_like(x)
        noisy = (1 - batch.values) * x + batch.values * eps
        predicted = network(noisy, batch.values.flatten(), told)
        loss = (batch.weights * (predicted - (eps - x)) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        rates.step()
    return network
