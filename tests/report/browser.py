"""A headless Chromium, driven through its debugging pipe."""

import base64
import json
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

FLAGS = "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --disable-background-networking --no-first-run"


class Browser:
    def __init__(self, program: str, profile: Path, flags: Sequence[str] = ()) -> None:
        # Chromium reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *FLAGS.split()]
        command += [*flags, "--remote-debugging-pipe", f"--user-data-dir={profile}", "about:blank"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.errors: list[str] = []
        self.unread = b""
        self.sent = 0
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read(1 << 16)
            if not chunk:
                raise RuntimeError("Chromium has exited")
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method: str, **params: object) -> Any:
        assert self.process.stdin
        self.sent += 1
        self.process.stdin.write(
            json.dumps({"id": self.sent, "method": method, "params": params, **self.session}).encode() + b"\0"
        )
        while (message := self.receive()).get("id") != self.sent:
            if message.get("method") == "Runtime.exceptionThrown":
                self.errors.append(str(message["params"]))
        if "error" in message or "exceptionDetails" in message["result"]:
            raise RuntimeError(f"{method} {params}: {message}")
        return message["result"]

    def value(self, expression: str) -> Any:
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)[
            "result"
        ].get("value")

    def wait_for(self, condition: str, seconds: int = 30) -> None:
        deadline = time.monotonic() + seconds
        while not self.value(f"Boolean({condition})"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{condition}; errors: {self.errors}")
            time.sleep(0.02)

    def open(self, url: str, width: int = 1600, height: int = 900) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        for address in ("about:blank", url):
            self.call("Page.navigate", url=address)
            self.wait_for(
                f"location.protocol == {json.dumps(address.split(':')[0] + ':')} && document.readyState == 'complete'"
            )

    def texts(self, selector: str) -> list[str]:
        return list(
            self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(found => found.textContent)")
        )

    def click(self, selector: str) -> None:
        found = f"document.querySelector({json.dumps(selector)})"
        self.wait_for(found)
        self.value(f"{found}.click()")

    def press(self, key: str) -> None:
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text="\r" if key == "Enter" else key[:1])
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def close(self) -> None:
        """Chromium exits when its pipe closes."""
        self.process.communicate()
