"""Other people's servers, on loopback."""
import contextlib
import json
import subprocess
import urllib.request

from tests.harness.site import ROOT, direct
from tests.harness.waiting import wait_for

TOOLS = ROOT / "build/tools"


def call(method, url, body=None, **headers):
    request = urllib.request.Request(url, body and json.dumps(body).encode(),
                                     {"Content-Type": "application/json", **headers}, method=method)
    with direct.open(request, timeout=30) as response:
        return json.loads(response.read() or "null")


def answers(url):
    with contextlib.suppress(OSError):
        return call("GET", url) is not None


@contextlib.contextmanager
def serving(command, health, **options):
    with subprocess.Popen(command, **options) as server:
        try:
            wait_for(lambda: answers(health))
            yield
        finally:
            server.kill()
