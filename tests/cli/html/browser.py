"""Headless Chromium, driven over its DevTools pipe."""

import json
import os
import subprocess
from contextlib import contextmanager

from systemorph.sw.toolchain.tools import require_tool

_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1280,800"),
    *["--no-sandbox"] * (os.geteuid() == 0),
]
_LIFETIME_SECONDS = "900"  # so that a browser that hangs fails the tests


class Browser:
    def __init__(self, process):
        self._process, self._unread, self._events = process, b"", []
        self._calls, self._session = 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def call(self, method, **parameters):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._calls:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def open(self, path, *, policy=True):
        """Show the file, all unfolded. Returns what else it asked for, and the console's lines."""
        self.call("Page.setBypassCSP", enabled=not policy)
        self._events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self._seen("Page.loadEventFired"):
            self._receive()
        self.value("document.querySelectorAll('details').forEach(each => each.open = true)")
        self.value("document.documentElement.scrollHeight")
        urls = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        assert urls[0] == path.as_uri()
        errors = [event["entry"]["text"] for event in self._seen("Log.entryAdded")]
        scripts = self._seen("Runtime.exceptionThrown") + self._seen("Runtime.consoleAPICalled")
        return urls[1:] + errors + scripts

    def resize(self, width):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)

    def point_at(self, selector):
        box = self.value(f"""(e => (e.scrollIntoView(), e.getBoundingClientRect().toJSON()))
            (document.querySelector({selector!r}))""")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="e.textContent"):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => {expression})")

    def _seen(self, method):
        return [event["params"] for event in self._events if event.get("method") == method]

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read1()
            assert chunk, "Chromium has ended"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        self._events.append(json.loads(message))
        return self._events[-1]


@contextmanager
def chromium(profile):
    # It reads descriptor 3 and writes 4, and ends when they close.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    command += ["timeout", _LIFETIME_SECONDS, require_tool("chromium"), *_FLAGS]
    command += ["--remote-debugging-pipe", f"--user-data-dir={profile}", "about:blank"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Browser(process)
