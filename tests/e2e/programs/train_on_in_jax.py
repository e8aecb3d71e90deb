"""Trains for ever with JAX's defaults, under which its preemption service catches SIGTERM."""

import itertools
import time

import jax

jax.distributed.initialize(num_processes=1, process_id=0, cluster_detection_method="deactivate")
for step in itertools.count(1):
    print(f"step={step} loss={1 / step}", flush=True)
    time.sleep(0.1)
