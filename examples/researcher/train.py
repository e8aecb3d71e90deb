"""Fits a small network to ./data, which make_data.py writes, and saves its weights as model.pt."""

import argparse

import torch
from network import make_network
from torch.nn.functional import mse_loss

BATCH_ROWS = 128

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--depth", type=int, default=2)
parser.add_argument("--epochs", type=int, default=10)
options = parser.parse_args()

inputs, targets = torch.load("data/train.pt")
val_inputs, val_targets = torch.load("data/val.pt")

torch.manual_seed(0)
model = make_network(inputs.shape[1], options.depth)
optimizer = torch.optim.Adam(model.parameters(), lr=options.lr)

for epoch in range(1, options.epochs + 1):
    for rows in torch.randperm(len(inputs)).split(BATCH_ROWS):
        loss = mse_loss(model(inputs[rows]), targets[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    with torch.no_grad():
        val_loss = mse_loss(model(val_inputs), val_targets)
    print(f"epoch {epoch}/{options.epochs}  loss: {loss.item():.6f}  val_loss: {val_loss.item():.6f}")

torch.save(model.state_dict(), "model.pt")
