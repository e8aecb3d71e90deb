"""Writes the dashboards as JSON."""

import argparse
import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from . import fleet, job, recovery, service, study

parser = argparse.ArgumentParser(prog="python -m dashboards", description=__doc__)
parser.add_argument("directory", nargs="?", type=Path, default=Path(__file__).parent / "json")
directory: Path = parser.parse_args().directory
directory.mkdir(parents=True, exist_ok=True)
for dashboard in (fleet.build(), job.build(), study.build(), recovery.build(), service.build()):
    text = json.dumps(dashboard, cls=JSONEncoder, indent=1, sort_keys=True)
    (directory / f"{dashboard.uid}.json").write_text(text + "\n")
