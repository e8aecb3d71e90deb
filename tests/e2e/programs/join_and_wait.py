"""Usage: join_and_wait.py GATE. Joins its process group, and stays in it until the file GATE exists."""

import os
import sys
import time

import torch.distributed

torch.distributed.init_process_group("gloo")
print("joined at port", os.environ["MASTER_PORT"])
while not os.path.exists(sys.argv[1]):
    time.sleep(0.05)
torch.distributed.destroy_process_group()
