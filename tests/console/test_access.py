"""Who is refused, the limits, and the life of the HTTP process."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import stat
import unittest
from pathlib import Path

from rig import PATIENCE_SECONDS, Server, wait_for

GUARDED = [("GET", "/"), ("GET", "/status"), ("POST", "/sql"), ("GET", "/sparql?query=ASK%7B%7D"),
           ("POST", "/sparql"), ("GET", "/tail?name=s"), ("GET", "/elsewhere")]
PUBLIC = [("GET", "/health"), ("GET", "/metrics")]


class WithServer(unittest.TestCase):
    def setUp(self) -> None:
        self.server = Server("CREATE STREAM s (n BIGINT)")
        self.addCleanup(self.server.close)

    def connect(self, opening: str = "") -> socket.socket:
        client = socket.create_connection(("127.0.0.1", self.server.port), PATIENCE_SECONDS)
        self.addCleanup(client.close)
        client.sendall(opening.encode())
        return client

    def head_of_post(self, length: int) -> str:
        return (f"POST /sql HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.server.token}\r\n"
                f"Content-Length: {length}\r\n\r\n")

    def is_healthy(self) -> bool:
        with contextlib.suppress(ConnectionError):
            return self.server.ask("GET", "/health").text == "ok\n"
        return False


def is_closed(client: socket.socket) -> bool:
    with contextlib.suppress(ConnectionError):
        return bool(select.select([client], [], [], 0)[0]) and not client.recv(4096)
    return True


class Access(WithServer):
    def expect(self, status: int, routes: list[tuple[str, str]], headers: dict[str, str]) -> None:
        for method, path in routes:
            with self.subTest(path=path, headers=headers):
                body = "DROP STREAM s" if method == "POST" else None
                self.assertEqual(self.server.ask(method, path, body, headers).status, status)

    def test_the_token_host_and_origin_are_checked(self) -> None:
        token, own = self.server.token, f"127.0.0.1:{self.server.port}"
        for offer in ("", "Bearer", f"Bearer {token[:-1]}", f"Bearer {token}0", f"Bearer {token[:-1]}x",
                      f"Bearer {token * 9}", f"Basic {token}"):
            self.expect(401, GUARDED, {"Authorization": offer})
        self.expect(200, PUBLIC, {"Authorization": ""})
        for host in ("example.org", "localhost.example.org", f"{own}.example.org", "192.0.2.1", "[::1", "x" * 2000):
            self.expect(403, GUARDED + PUBLIC, {"Host": host})
        for origin in ("http://example.org", "null", "http://127.0.0.1:1", f"http://{own}.example.org", f"ftp://{own}"):
            self.expect(403, GUARDED + PUBLIC, {"Origin": origin})
        for host in (own, "LOCALHOST:9000", "[::1]:9000"):
            self.expect(200, [("GET", "/"), ("HEAD", "/status")], {"Host": host, "Origin": f"http://{host}"})
        self.expect(404, [("GET", "/token"), ("GET", "/../home/token")], {})
        self.expect(405, [("GET", "/sql"), ("POST", "/metrics"), ("OPTIONS", "/sparql"), ("GE", "/status")], {})
        self.assertEqual([row["name"] for row in self.server.sql("SHOW STREAMS")], ["s"])

    def test_the_page_runs_only_its_own_script_and_holds_no_secret(self) -> None:
        pages = [self.server.ask("GET", "/", headers={"Authorization": ""}) for _ in range(2)]
        policies = [page.headers["Content-Security-Policy"] for page in pages]
        self.assertNotEqual(*policies)
        self.assertRegex(policies[0], "^default-src 'none'; script-src 'nonce-[0-9a-f]{64}';")
        self.assertNotIn("unsafe", policies[0])
        self.assertNotIn(self.server.token, pages[0].text + self.server.log())
        self.assertEqual(set(re.findall(r"https?://[^/]*", pages[0].text)), {"http://www.w3.org"})  # SVG's namespace.

    def test_the_token_is_its_owners_and_lasts(self) -> None:
        path, token = self.server.folder / "home/token", self.server.token
        self.assertRegex(token, "^[0-9a-f]{64}$")
        self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
        self.server.stop()
        self.server.start()
        self.assertEqual(self.server.token, token)
        self.server.stop()
        for mode, text, fault in ((0o640, token, "open to other users"), (0o600, "", "one word"),
                                  (0o600, f"{token} {token}", "one word"), (0o600, token * 9, "one word")):
            path.write_text(text)
            path.chmod(mode)
            refused = self.server.run("serve", "--http", "0")
            self.assertEqual(refused.returncode, 1)
            self.assertIn(fault, refused.stderr)
        path.unlink()
        self.server.start()
        self.assertNotEqual(self.server.token, token)


class Limits(WithServer):
    def test_a_large_request_is_refused(self) -> None:
        most = 4 << 20
        self.assertEqual(self.server.ask("POST", "/sql", " " * (most + 1)).status, 413)
        self.assertEqual(self.server.ask("POST", "/sql", [b" " * (most // 4)] * 5).status, 413)
        self.assertIn(b" 413 ", self.connect(self.head_of_post(1 << 40)).recv(4096))
        self.assertRegex(self.connect(f"GET /health?{'x' * 70000} HTTP/1.1\r\n").recv(4096), b" 414 ")
        wait_for(self.is_healthy, "a sound answer")

    def test_stalled_requests_fill_no_more_than_their_seats_and_are_cut_off(self) -> None:
        with self.server.open("POST", "/sql", "SELECT n FROM s") as live:
            dripping = [self.connect("GET /health HTTP/1.1\r\nSlow: "), self.connect(self.head_of_post(100000))]
            stalled = dripping + [self.connect() for _ in range(61)]
            self.assertFalse(self.is_healthy())
            self.assertFalse(any(map(is_closed, stalled)))

            def drip() -> bool:
                for client in dripping:
                    with contextlib.suppress(ConnectionError):
                        client.send(b"x")
                return all(map(is_closed, stalled))

            wait_for(drip, "the stalled requests to be cut off")
            wait_for(self.is_healthy, "a free seat")
            self.server.sql("INSERT INTO s VALUES (7)")
            self.assertEqual([json.loads(live.readline()).get("row") for _ in range(2)], [None, {"n": 7}])


class Life(WithServer):
    def test_a_bad_or_busy_address_is_named(self) -> None:
        other = Server()
        self.addCleanup(other.close)
        other.stop()
        for address in ("localhost", "65536", "[::1]", "localhost:http", ""):
            self.assertEqual(other.run("serve", "--http", address).returncode, 2)
        refused = other.run("serve", "--http", f"localhost:{self.server.port}")
        self.assertEqual(refused.returncode, 1)
        self.assertIn(f'"localhost:{self.server.port}"', refused.stderr)

    def test_only_its_own_process_loads_the_library_and_that_is_replaced(self) -> None:
        processes = {"supervisor": self.server.process.pid, **self.server.children()}
        loaded = [name for name, pid in processes.items() if "libmicrohttpd" in Path(f"/proc/{pid}/maps").read_text()]
        self.assertEqual(loaded, ["http"])
        os.kill(processes["http"], signal.SIGKILL)
        wait_for(lambda: "has died" in self.server.log() and self.is_healthy(), "another process")

    def test_health_names_a_worker_that_does_not_answer(self) -> None:
        worker = self.server.children()["main"]
        os.kill(worker, signal.SIGSTOP)
        try:
            wait_for(lambda: not self.is_healthy(), "the worker to stop")
            answer = self.server.ask("GET", "/health")
        finally:
            os.kill(worker, signal.SIGCONT)
        self.assertEqual((answer.status, answer.text), (503, 'the process "main" is unresponsive\n'))
        wait_for(self.is_healthy, "the worker to answer")

    def test_a_stop_ends_a_live_select_with_an_error(self) -> None:
        with self.server.open("POST", "/sql", "SELECT n FROM s") as live:
            self.server.stop()
            self.assertIn("error", json.loads(live.readlines()[-1]))

    def test_it_ends_with_a_killed_supervisor(self) -> None:
        ends = [os.pidfd_open(pid) for pid in self.server.children().values()]
        self.server.process.kill()
        self.server.process.wait()
        for end in ends:
            self.assertTrue(select.select([end], [], [], PATIENCE_SECONDS)[0])
            os.close(end)
        self.assertRaises(ConnectionRefusedError, self.connect)


if __name__ == "__main__":
    unittest.main()
