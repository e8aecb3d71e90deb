"""Writes noisy samples of one fixed function to ./data."""

from pathlib import Path

import torch

torch.manual_seed(0)
directions = 0.5 * torch.randn(8, 4)
Path("data").mkdir(exist_ok=True)
for split, rows in (("train", 2048), ("val", 512)):
    inputs = torch.randn(rows, 8)
    targets = torch.sin(inputs @ directions).sum(dim=1, keepdim=True) + 0.05 * torch.randn(rows, 1)
    torch.save((inputs, targets), f"data/{split}.pt")
