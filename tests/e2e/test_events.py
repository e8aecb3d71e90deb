"""The log over REST, in pages and as a stream."""

import http.client
import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import islice

from support.client import Client, View
from support.followers import await_body, fill, stalled
from support.manifests import env, job
from support.processes import SANITIZED
from support.service import Service


@contextmanager
def follow(api: Client, headers: dict[str, str] | None = None, **query: object) -> Iterator[Iterator[View]]:
    def events() -> Iterator[View]:
        message: dict[str, str] = {}
        for line in response.iter_lines(chunk_size=None):
            if line:
                name, _, value = line.decode().partition(": ")
                message[name] = value
            elif "data" in message:
                event = json.loads(message.pop("data"))
                assert int(message["id"]) == event["position"]
                yield event

    params = {"follow": "true"} | query
    with api.request("GET", "/api/v1/events", params=params, headers=headers, stream=True) as response:
        assert response.headers["Content-Type"] == "text/event-stream"
        yield events()


def up_to(events: Iterator[View], kind: str) -> list[View]:
    taken = [next(events)]
    while taken[-1]["type"] != kind:
        taken.append(next(events))
    return taken


def test_pages_are_gapless_and_equal_the_export(service: Service) -> None:
    api = service.api
    api.run(job("train", "echo loss=1"))
    uid = api.settled("train")["uid"]
    events = api.events(limit=3)

    assert [event["position"] for event in events] == list(range(1, len(events) + 1))
    times = [datetime.fromisoformat(event["time"]) for event in events]
    assert times == sorted(times)
    assert events == [json.loads(line) for line in service.export().splitlines()]
    own = api.events(stream=uid, limit=2)
    assert own == [event for event in events if event["stream"] == uid]
    assert own[0]["actor"] == "local"
    assert str(len(events)) in api.get("/api/v1/events", after=len(events) + 1, status=410)["message"]


def test_a_stream_is_live_and_resumes_across_a_kill(service: Service) -> None:
    api = service.api
    with follow(api, after=0) as events:
        received = up_to(events, "settings.changed")
        api.apply(job("train", "echo loss=1", env=env(HF_TOKEN="hidden")))
        received += up_to(events, "job.pinned")
        service.kill()
    service.start()
    # As a browser does: the same URL, and the header.
    with follow(api, {"Last-Event-ID": str(received[-1]["position"])}, after=0) as events:
        received += up_to(events, "samples.recorded")
    with follow(api, after=received[-1]["position"]) as events:
        received += up_to(events, "job.finished")

    assert received == api.events()[: len(received)]
    assert "hidden" not in json.dumps(received)


def test_open_streams_do_not_hold_up_requests_or_a_stop(service: Service) -> None:
    api = service.api
    streams = [api.request("GET", "/api/v1/events?follow=true", stream=True) for _ in range(40)]
    assert api.run(job("train", "true"))["phase"] == "Succeeded"
    service.stop()
    for stream in streams:
        stream.close()


def test_followers_that_never_read_hold_little_memory_and_miss_nothing(service: Service) -> None:
    fill(service, events=250, size=20_000)
    before = service.reset_peak_memory()
    with stalled(service, 200) as followers:
        for follower in followers:
            await_body(follower)
        service.api.run(job("train", "true"))
        assert SANITIZED or service.peak_memory() - before < 50 << 20

        last = service.api.job("train")["position"]
        with http.client.HTTPResponse(followers[0]) as woken:
            woken.begin()
            positions = (int(line[4:]) for line in woken if line.startswith(b"id: "))
            assert list(islice(positions, last)) == list(range(1, last + 1))


def test_unread_replies_are_cut_off_once_they_hold_too_much(service: Service) -> None:
    def is_whole(reader: socket.socket) -> bool:
        with http.client.HTTPResponse(reader) as response, suppress(http.client.IncompleteRead, ConnectionError):
            response.begin()
            return json.loads(response.read()) == page
        return False

    fill(service, events=15, size=100_000)
    page = service.api.get("/api/v1/events")
    # Together, three times what may be unsent.
    with stalled(service, (96 << 20) // len(json.dumps(page)), "/api/v1/events") as readers:
        for reader in readers:
            await_body(reader)
        time.sleep(1.1)  # A reader counts as stalled after a second.
        service.api.request("GET", "/healthz")
        assert {is_whole(reader) for reader in readers} == {True, False}
