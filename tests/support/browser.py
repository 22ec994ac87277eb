"""Driving headless Chromium through its DevTools protocol, over pipes rather than a port."""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, Optional

FLAGS = """
    --headless --remote-debugging-pipe --no-sandbox --no-zygote --disable-gpu --no-first-run
    --disable-background-networking --disable-component-update --disable-sync --no-pings
    --disable-breakpad --disable-dev-shm-usage --mute-audio
""".split()

# No name resolves, whatever a page or the browser may try.
FLAGS.append("--host-resolver-rules=MAP * ~NOTFOUND")

# Chromium reads commands from descriptor 3 and answers on 4.
LAUNCH = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'

KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9}


def find() -> Optional[str]:
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")


class Browser:
    """One tab. `events` are those since the page was opened."""

    def __init__(self, program: str, profile: Path) -> None:
        self.process = subprocess.Popen(
            ["sh", "-c", LAUNCH, "sh", program, *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.unread = b""
        self.last_id = 0
        self.session: dict[str, str] = {}
        self.events: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.resize(1280, 800)

    def close(self) -> None:
        """It ends when its pipe does."""
        self.process.communicate()

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.unread:
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "the browser has gone"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: Any) -> Any:
        """SystemInfo is the browser's own, and the rest is the tab's."""
        session = {} if method.startswith("SystemInfo.") else self.session
        assert self.process.stdin
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, code: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=code, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in answer, answer["exceptionDetails"]
        return answer["result"].get("value")

    def cpu_seconds(self) -> float:
        processes = self.call("SystemInfo.getProcessInfo")["processInfo"]
        return float(sum(process["cpuTime"] for process in processes))

    def settle(self) -> None:
        """Waits until what is due has been drawn."""
        self.evaluate("new Promise(requestAnimationFrame).then(() => 0)")

    def load(self, path: Path) -> None:
        self.events = []
        loader = self.call("Page.navigate", url=path.absolute().as_uri())["loaderId"]
        while not any(
            event["frame"]["loaderId"] == loader for event in self.seen("Page.frameNavigated")
        ):
            self.receive()
        self.evaluate("document.readyState === 'complete' || new Promise(done => onload = done)")

    def open(self, path: Path) -> None:
        self.load(path)
        self.evaluate("started")
        self.settle()

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=scale,
            mobile=False,
        )

    def press(self, *keys: str) -> None:
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            details = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **details)
            self.call("Input.dispatchKeyEvent", type="keyUp", **details)

    def mouse(self, action: str, x: float, y: float, **details: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, **details)

    def click(self, x: float, y: float, times: int = 1) -> None:
        for count in range(1, times + 1):
            for action in ("Pressed", "Released"):
                self.mouse(action, x, y, button="left", clickCount=count)

    def drag(self, x: float, y: float, to_x: float) -> None:
        self.mouse("Pressed", x, y, button="left", clickCount=1)
        self.mouse("Moved", to_x, y, button="left", buttons=1)
        self.mouse("Released", to_x, y, button="left", clickCount=1)

    def problems(self) -> list[Any]:
        """Exceptions, complaints such as the policy's, and requests for anything but the page."""
        requests = [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]
        complaints = [event["entry"] for event in self.seen("Log.entryAdded")]
        errors = [entry for entry in complaints if entry["level"] == "error"]
        return self.seen("Runtime.exceptionThrown") + errors + requests[1:]

    def screenshot(self, path: Path) -> None:
        self.settle()
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
