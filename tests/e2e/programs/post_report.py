"""Usage: post_report.py NAME=VALUE... Posts one progress report from inside a pod."""

import http.client
import json
import os
import sys
from urllib.parse import urlsplit

url = urlsplit(os.environ["KUBEFLOW_TRAINER_SERVER_URL"])
with open(os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"]) as file:
    token = file.read().strip()
metrics = [dict(zip(("name", "value"), pair.split("="), strict=True)) for pair in sys.argv[1:]]
body = json.dumps({"trainerStatus": {"lastUpdatedTime": "2026-01-02T03:04:05Z", "metrics": metrics}})

connection = http.client.HTTPConnection(url.netloc)
connection.request("POST", url.path, body, {"Authorization": f"Bearer {token}"})
response = connection.getresponse()
assert response.status == 200, response.read()
