"""For torchrun. Every rank prints a loss, and then the last one raises while the others wait for it."""

import os
import time
from pathlib import Path

rank, count = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
print(f"step=1 loss=0.{rank + 1}", flush=True)
Path(f"printed-{rank}").touch()
if rank < count - 1:
    time.sleep(600)
while len(list(Path().glob("printed-*"))) < count:
    time.sleep(0.05)
raise KeyError("label")
