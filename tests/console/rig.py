"""A real server with --http on a free port of loopback. BRAID names the program."""

import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

PROGRAM = os.path.abspath(os.environ.get("BRAID", Path(__file__).parents[2] / "build/release/braid"))
PATIENCE_SECONDS = 60

Found = TypeVar("Found")


def wait_for(look: Callable[[], Found], what: str) -> Found:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)
    return found


@contextlib.contextmanager
def absent_broker() -> Iterator[str]:
    """The address of a port that is held, and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def lines(self) -> list[Any]:
        return [json.loads(line) for line in self.text.splitlines()]

    def rows(self) -> list[Any]:
        return [line["row"] for line in self.lines() if "row" in line]

    def error(self) -> Any:
        return self.lines()[-1]["error"]


class Server:
    def __init__(self, script: str = "") -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="braid-http-")
        self.folder = Path(self.scratch.name)
        self.words = ["serve", "--http", "0", *(["-e", script] if script else [])]
        self.start()

    def command(self, *words: str) -> list[str]:
        return [PROGRAM, *words, "--dir", str(self.folder / "home")]

    def run(self, *words: str, text: str = "") -> "subprocess.CompletedProcess[str]":
        return subprocess.run(self.command(*words), input=text, capture_output=True, text=True, cwd=self.folder,
                              timeout=PATIENCE_SECONDS, check=False)

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def start(self) -> None:
        with open(self.folder / "log", "w", encoding="utf-8") as log:
            self.process = subprocess.Popen(self.command(*self.words), stdin=subprocess.DEVNULL, stderr=log,
                                            cwd=self.folder)
        wait_for(lambda: "ready" in self.log() or self.process.poll() is not None, "the server")
        address = re.search(r"http://127\.0\.0\.1:(\d+)/", self.log())
        assert address and self.process.poll() is None, self.log()
        self.url, self.port = address[0], int(address[1])
        self.token = (self.folder / "home/token").read_text().strip()

    def stop(self) -> None:
        """The sanitizers of all its processes report to the log."""
        self.process.terminate()
        status = self.process.wait(PATIENCE_SECONDS)
        assert status == 0 and not re.search("Sanitizer|runtime error", self.log()), self.log()

    def close(self) -> None:
        with self.scratch:
            if self.process.returncode is None:
                self.stop()

    def open(self, method: str, path: str, body: str | Iterable[bytes] | None = None,
             headers: dict[str, str] | None = None) -> http.client.HTTPResponse:
        """It sends the token, unless `headers` has another Authorization or an empty one."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        wanted = {"Authorization": f"Bearer {self.token}", "Connection": "close", **(headers or {})}
        connection.request(method, path, body.encode() if isinstance(body, str) else body,
                           {name: value for name, value in wanted.items() if value})
        return connection.getresponse()

    def ask(self, method: str, path: str, body: str | Iterable[bytes] | None = None,
            headers: dict[str, str] | None = None) -> Answer:
        with self.open(method, path, body, headers) as response:
            return Answer(response.status, response.headers, response.read().decode())

    def sql(self, statements: str) -> list[Any]:
        answer = self.ask("POST", "/sql", statements)
        assert answer.status == 200, answer.text
        return answer.rows()

    def publish(self, stream: str, rows: Iterable[dict[str, Any]]) -> None:
        self.run("publish", stream, text="".join(json.dumps(row) + "\n" for row in rows)).check_returncode()

    def children(self) -> dict[str, int]:
        """Its processes, by the last word of their command lines."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):  # It has just ended.
                if f"\nPPid:\t{self.process.pid}\n".encode() in (process / "status").read_bytes():
                    found[(process / "cmdline").read_text().strip("\0").split("\0")[-1]] = int(process.name)
        return found
