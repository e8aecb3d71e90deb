"""The queue behind report(), against a server of the test's own: batches, its bound, and every way to end."""

import json
import signal
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from e2e.support.processes import eventually

from . import scripts

# The thread then sends nothing of its own accord, so what arrives was drained.
PREAMBLE = """
import multiprocessing, os, signal, sys, threading
from trainledger import flush, report, reporting
reporting.sender._GATHER_SECONDS = reporting.endings._LIMIT_IN_A_HURRY_SECONDS = 600

def train(steps=3, **more):
    for step in range(steps):
        report(step=step, **more)
"""


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.batch_status = None
        self.is_open = threading.Event()
        self.is_open.set()
        self.sizes, self.reports = [], []

    def steps(self):
        return [int(report["trainerStatus"]["metrics"][0]["value"]) for report in self.reports]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server, posted = self.server, json.loads(body)
        server.is_open.wait()
        status, answer = 200, {}
        if "reports" not in posted:
            server.reports.append(posted)
        elif server.batch_status:
            status = server.batch_status
        else:
            server.reports += posted["reports"]
            answer = {"accepted": len(posted["reports"])}
        server.sizes.append(len(body))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.is_open.set()
        server.shutdown()


@pytest.fixture
def start(receiver, tmp_path):
    (tmp_path / "token").write_text("unused")
    started = []

    def start(program, preamble=PREAMBLE):
        variables = {
            "KUBEFLOW_TRAINER_SERVER_URL": f"http://127.0.0.1:{receiver.server_port}/status",
            "KUBEFLOW_TRAINER_SERVER_TOKEN": str(tmp_path / "token"),
        }
        started.append(scripts.start(tmp_path, preamble + textwrap.dedent(program), **variables))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def printed_steps(output):
    return [json.loads(line)["step"] for line in output.splitlines() if line.startswith("{")]


def test_a_call_does_not_wait_for_the_service_and_reports_go_in_batches(receiver, start):
    receiver.is_open.clear()
    process = start("train(2500); print('trained')")
    assert process.stdout.readline() == "trained\n"
    receiver.is_open.set()
    assert scripts.finish(process) == ""
    assert (receiver.steps(), len(receiver.sizes)) == (list(range(2500)), 3)


def test_a_batch_of_wide_reports_stays_within_the_size_of_a_body(receiver, start):
    scripts.finish(start("train(100, **{f'{number:060}': 1 / 3 for number in range(255)})"))
    assert receiver.steps() == list(range(100))
    assert 900_000 < max(receiver.sizes) <= 1 << 20


@pytest.mark.parametrize("status", [200, 400, 413, 422])
def test_a_server_that_knows_no_batches_gets_each_report(receiver, start, status):
    receiver.batch_status = status
    assert scripts.finish(start("train(5)")) == ""
    assert (receiver.steps(), len(receiver.sizes)) == (list(range(5)), 6)


@pytest.mark.parametrize(
    "program", ["report(step=0, checkpoint='saved')", "reporting.sender._GATHER_SECONDS = 0.05; report(step=0)"]
)
def test_a_checkpoint_goes_at_once_and_a_metric_soon(receiver, start, program):
    process = start(f"{program}; sys.stdin.read()")
    eventually(receiver.steps)
    scripts.finish(process)


def test_a_full_queue_waits_for_a_service_that_answers(receiver, start):
    program = "reporting.sender._GATHER_SECONDS = 0.001; reporting.sender._MAX_QUEUED = 10; train(100)"
    assert scripts.finish(start(program)) == ""
    assert receiver.steps() == list(range(100)) and len(receiver.sizes) >= 9


def test_a_full_queue_prints_its_oldest_while_the_service_is_away(receiver, start):
    receiver.batch_status = 503
    process = start("""
        sender = reporting.sender
        sender._GATHER_SECONDS = sender._RETRY_SECONDS = 0.001
        sender._MAX_QUEUED = 10
        real = reporting.posting._post_one
        reporting.posting._post_one = lambda report: reporting.posting._post('{"reports": []}')
        train(100)
        reporting.posting._post_one = real
        sys.stdout.write("trained\\n")  # In one piece, since the thread may be printing.
    """)
    output = "".join(iter(process.stdout.readline, "trained\n"))
    receiver.batch_status = None
    output += process.stdout.read()
    scripts.finish(process)
    assert len(printed_steps(output)) >= 90
    assert printed_steps(output) + receiver.steps() == list(range(100))


TERMINATE = "os.kill(os.getpid(), signal.SIGTERM)"
# By name: the program, its exit status and its output.
ENDINGS = {
    "exception": ("sys.excepthook = lambda *_: None; train(); 1 / 0", 1, ""),
    "os._exit": ("train(); os._exit(7)", 7, ""),
    "a thread that outlasts main": (
        "threading.Thread(target=lambda: (threading.main_thread().join(), train())).start()",
        0,
        "",
    ),
    "SIGTERM": (f"train(); {TERMINATE}; sys.stdin.read()", -signal.SIGTERM, ""),
    "SIGTERM after reports from a thread": (
        f"thread = threading.Thread(target=train); thread.start(); thread.join(); {TERMINATE}",
        -signal.SIGTERM,
        "",
    ),
    "a handler that exits": (f"train(); signal.signal(15, lambda *_: sys.exit(3)); {TERMINATE}", 3, ""),
    "a handler that reports and raises the signal again": (
        f"""
        def handle(number, frame):
            print("handled")
            report(step=2)
            signal.signal(number, signal.SIG_DFL)
            {TERMINATE}
        report(step=0)
        signal.signal(signal.SIGTERM, handle)
        report(step=1)
        {TERMINATE}
        """,
        -signal.SIGTERM,
        "handled\n",
    ),
    "a handler that calls the one before it and goes on": (
        f"""
        before = signal.signal(signal.SIGTERM, lambda *given: (before(*given), print("handled")))
        train()
        {TERMINATE}
        """,
        0,
        "handled\n",
    ),
    "an ignored SIGTERM": (f"signal.signal(15, signal.SIG_IGN); train(); {TERMINATE}", 0, ""),
    "asyncio's handler": (
        f"""
        import asyncio
        async def main():
            stopped = asyncio.Event()
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
            train()
            {TERMINATE}
            await stopped.wait()
        asyncio.run(main())
        """,
        0,
        "",
    ),
    "a forked child": (
        """
        if not os.fork():
            train()
            os._exit(0)
        os.wait()
        """,
        0,
        "",
    ),
    **{
        f"a child by {method}": (
            f"""
            if __name__ == "__main__":
                multiprocessing.get_context({method!r}).Process(target=train).start()
            """,
            0,
            "",
        )
        for method in ("fork", "forkserver", "spawn")
    },
    "a pool that terminates its workers": (
        """
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.apply(train)
        """,
        0,
        "",
    ),
    "children that are terminated as they start": (
        """
        train()
        for _ in range(20):
            child = multiprocessing.get_context("fork").Process(target=signal.pause)
            child.start()
            child.terminate()
            child.join()
            assert child.exitcode == -signal.SIGTERM
        """,
        0,
        "",
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_nothing_is_lost_or_doubled_and_the_process_ends_as_it_would_have(receiver, start, ending):
    program, status, output = ENDINGS[ending]
    assert (
        scripts.finish(start(program, "import warnings; warnings.simplefilter('ignore')" + PREAMBLE), status) == output
    )
    assert receiver.steps() == [0, 1, 2]


def test_sigterm_still_ends_a_process_that_hangs_in_a_library(receiver, start):
    process = start("""
        import ctypes
        train()
        libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
        libc.pthread_mutex_lock(mutex)
        threading.Timer(0.1, print, ["hanging"]).start()
        libc.pthread_mutex_lock(mutex)
    """)
    assert process.stdout.readline() == "hanging\n"
    process.terminate()
    scripts.finish(process, -signal.SIGTERM)
    assert receiver.steps() == [0, 1, 2]


def test_a_handler_that_was_set_from_c_stays(receiver, start):
    preamble = "import faulthandler; faulthandler.register(15)" + PREAMBLE
    assert "most recent call first" in scripts.finish(start(f"train(); {TERMINATE}", preamble))
    assert receiver.steps() == [0, 1, 2]


def test_where_only_a_thread_has_the_package_each_call_waits(receiver, start):
    program = f"""
        import os, signal, threading
        thread = threading.Thread(target=lambda: __import__("trainledger").report(step=0))
        thread.start()
        thread.join()
        {TERMINATE}
    """
    output = scripts.finish(start(program, ""), -signal.SIGTERM)
    assert [*receiver.steps(), *printed_steps(output)][:1] == [0]


def test_at_sigterm_what_the_service_does_not_take_is_printed(receiver, start):
    receiver.is_open.clear()
    process = start(f"reporting.endings._LIMIT_IN_A_HURRY_SECONDS = 0.05; train(); {TERMINATE}")
    assert sorted(set(printed_steps(scripts.finish(process, -signal.SIGTERM)))) == [0, 1, 2]
