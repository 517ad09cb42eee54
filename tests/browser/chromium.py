"""Drives headless Chromium, with its network off, over the DevTools protocol on a pipe."""

import fcntl
import itertools
import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any

from tests.system.harness import PATIENCE

Message = dict[str, Any]

KEY_CODES = {
    "Tab": 9,
    "Enter": 13,
    "Escape": 27,
    "ArrowLeft": 37,
    "ArrowUp": 38,
    "ArrowRight": 39,
    "ArrowDown": 40,
}
# Of the element `it`, in the window.
MIDDLE = "(box => [box.x + box.width / 2, box.y + box.height / 2])(it.getBoundingClientRect())"


class Chromium:
    """One tab."""

    def __init__(self, folder: Path) -> None:
        its_input, self.commands = os.pipe()
        self.answers, its_output = os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (its_input, its_output)]
        options = [
            "--headless",
            "--remote-debugging-pipe",
            "--no-sandbox",  # which root cannot have
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={folder}",
        ]
        # It reads descriptor 3 and writes 4.
        script = f'exec chromium "$@" about:blank 3<&{ends[0]} 4>&{ends[1]}'
        self.process = subprocess.Popen(["bash", "-c", script, "-", *options], pass_fds=ends)
        for end in (its_input, its_output, *ends):
            os.close(end)
        self.unread = b""
        self.numbers = itertools.count(1)
        self.events: list[Message] = []
        self.opened: set[str] = set()
        self.session: Message = {}
        tab = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 800)

    def receive(self) -> Message:
        while b"\0" not in self.unread:
            assert select.select([self.answers], [], [], PATIENCE)[0], "Chromium does not answer"
            more = os.read(self.answers, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message: Message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def send(self, method: str, **params: Any) -> Any:
        number = next(self.numbers)
        command = {"id": number, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme: str) -> None:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.send("Emulation.setEmulatedMedia", features=[feature])

    def open(self, file: Path) -> None:
        self.opened.add(file.as_uri())
        self.send("Page.navigate", url=file.as_uri())
        self.evaluate(
            "new Promise(done => document.readyState == 'complete' ? done() : onload = done)"
        )

    def evaluate(self, script: str) -> Any:
        answer = self.send(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector: str, value: str = "it.textContent") -> Any:
        """The value of `it` for each element that matches."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {value})"
        )

    def middle_of(self, selector: str, text: str) -> tuple[float, float]:
        """Scrolls to the first match whose text starts so."""
        x, y = self.evaluate(f"""{{
            const it = [...document.querySelectorAll({json.dumps(selector)})]
                .find(it => it.textContent.startsWith({json.dumps(text)}));
            it.scrollIntoView({{block: "center"}});
            {MIDDLE}
        }}""")
        return x, y

    def point_at(self, selector: str, text: str = "") -> None:
        x, y = self.middle_of(selector, text)
        self.send("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def click(self, selector: str, text: str = "") -> None:
        x, y = self.middle_of(selector, text)
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys: str) -> None:
        for key, kind in itertools.product(keys, ("keyDown", "keyUp")):
            text = "\r" if (key, kind) == ("Enter", "keyDown") else ""
            code = KEY_CODES[key]
            self.send(
                "Input.dispatchKeyEvent", type=kind, key=key, text=text, windowsVirtualKeyCode=code
            )

    def type(self, text: str) -> None:
        self.send("Input.insertText", text=text)

    def take_complaints(self) -> list[Message]:
        """What came to the console since the last call, and requests that no test made."""
        self.evaluate("0")
        events, self.events = self.events, []
        console = ("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")
        return [
            event
            for event in events
            if event["method"] in console
            or event["method"] == "Network.requestWillBeSent"
            and event["params"]["request"]["url"] not in self.opened
        ]

    def close(self) -> None:
        os.close(self.commands)  # at which it ends
        self.process.wait(PATIENCE)
        os.close(self.answers)
