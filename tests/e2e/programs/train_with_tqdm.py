"""For torchrun. Each rank shows its loss beside a tqdm bar, and saves its losses as recorded-RANK.json."""

import json
from pathlib import Path

import torch
import torch.distributed.nn  # Imported any later, it keeps gloo's threads, which may abort the process at its exit.
from tqdm import tqdm

torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.03)
losses = []
for epoch in range(2):
    bar = tqdm(torch.randn(15, 16, 4), desc=f"Epoch {epoch + 1}/2")
    for inputs in bar:
        loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        bar.set_postfix(loss=loss.item())
Path(f"recorded-{rank}.json").write_text(json.dumps(losses))
del model
torch.distributed.destroy_process_group()
