"""Usage: push_to_katib.py VALUE... | --from FILE. Reports each value as `loss`, with Katib's own client."""

import sys
import time
from pathlib import Path

from kubeflow.katib import report_metrics

values = sys.argv[1:]
if values[0] == "--from":
    file = Path(values[1])
    while not file.exists():
        time.sleep(0.05)
    values = file.read_text().split()
for value in values:
    report_metrics({"loss": float(value)})
