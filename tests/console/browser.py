"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import re
import select
import shutil
import subprocess
import tempfile
from typing import Any

from rig import PATIENCE_SECONDS, Server, wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-extensions", "--disable-dev-shm-usage",
         "--remote-debugging-pipe", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Browser:
    def __init__(self, width: int = 1280, height: int = 860) -> None:
        program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        assert program, "there is no chromium on the PATH; CHROMIUM may name it"
        self.profile = tempfile.TemporaryDirectory(prefix="braid-chromium-", ignore_cleanup_errors=True)
        words = [program, *FLAGS, f"--user-data-dir={self.profile.name}", *["--no-sandbox"] * (os.geteuid() == 0)]
        homes = dict.fromkeys(["HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"], self.profile.name)
        # It reads descriptor 3 and writes 4.
        self.process = subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *words],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**os.environ, **homes})
        self.unread, self.last_id = b"", 0
        self.session: dict[str, str] = {}
        self.events: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def close(self) -> None:
        with self.profile:
            self.process.communicate(timeout=PATIENCE_SECONDS)  # It ends when its pipe does.

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], "chromium does not answer"
            piece = os.read(self.process.stdout.fileno(), 1 << 16)
            assert piece, "chromium has ended"
            self.unread += piece
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def ask(self, method: str, parameters: dict[str, Any]) -> Any:
        assert self.process.stdin
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != self.last_id:
            self.events.append(answer)
        return answer

    def call(self, method: str, **parameters: Any) -> Any:
        """A call that meets a page as it is replaced is made again, on the new one."""
        def answer_of_a_page() -> Any:
            answer = self.ask(method, parameters)
            return None if re.search("navigated|context", answer.get("error", {}).get("message", "")) else answer

        answer = wait_for(answer_of_a_page, "a page")
        assert "result" in answer, answer
        return answer["result"]

    def heard(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event.get("method") == method]

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector: str, function: str) -> Any:
        """What a JavaScript function gives for each match that is in view."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             f".filter((e) => e.checkVisibility()).map({function})")

    def texts(self, selector: str) -> list[str]:
        return list(self.each(selector, "(e) => e.textContent"))

    def see(self, selector: str, part: str = "") -> None:
        wait_for(lambda: any(part in text for text in self.texts(selector)), f'"{part}" in {selector}')

    def see_exactly(self, selector: str, texts: list[str]) -> None:
        wait_for(lambda: self.texts(selector) == texts, f"{texts} in {selector}")

    def click(self, selector: str, part: str = "") -> None:
        self.see(selector, part)
        self.each(selector, f"(e) => e.textContent.includes({json.dumps(part)}) && e.click()")

    def type(self, selector: str, text: str) -> None:
        self.see(selector)
        self.each(selector, "(e) => { e.focus(); e.select(); }")
        self.call("Input.insertText", text=text)

    def sign_in(self, server: Server) -> None:
        self.call("Page.navigate", url=server.url)
        self.type("#token", server.token)
        self.click("#sign-in button")

    def leave(self) -> None:
        """A page goes on until the next has taken its place, so only then are its events forgotten."""
        self.call("Page.navigate", url="about:blank")
        wait_for(lambda: str(self.evaluate("location.href")) == "about:blank", "an empty page")
        self.events.clear()

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
