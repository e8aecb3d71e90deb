"""Runs in the `kubeflow` environment: Katib's DB manager on loopback, made with its SDK's stubs."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
from kubeflow.katib import katib_api_pb2 as api
from kubeflow.katib import katib_api_pb2_grpc as stubs


class Database(stubs.DBManagerServicer):
    def __init__(self):
        self.counts: dict[str, int] = {}
        self.asked: list[str] = []

    def GetObservationLog(self, request, context):
        """A trial's loss falls by one a second, to 1."""
        self.asked.append(request.trial_name)
        count = self.counts.get(request.trial_name, 0)
        logs = [
            api.MetricLog(
                time_stamp=f"2024-01-01T00:{index // 60:02}:{index % 60:02}Z",
                metric=api.Metric(name="loss", value=str(count - index)),
            )
            for index in range(count)
        ]
        return api.GetObservationLogReply(observation_log=api.ObservationLog(metric_logs=logs))


def main() -> None:
    database, server = Database(), grpc.server(ThreadPoolExecutor(1))
    stubs.add_DBManagerServicer_to_server(database, server)

    def serve(counts: dict[str, int]) -> str:
        database.counts = counts
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        return f"127.0.0.1:{port}"

    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps({"serve": serve, "asked": lambda: database.asked}[name](*arguments)), flush=True)


if __name__ == "__main__":
    main()
