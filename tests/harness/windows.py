"""A collection of four batches from the mock API, which a scenario can hold and release one by one."""
import datetime
import threading

START = datetime.date.today() - datetime.timedelta(days=35)
FOUR_WINDOWS = {"source": "api", "key": "id", "watermark": "at", "window": {"start": str(START), "step": "10d"},
                "request": {"query": {"since": "${window.from}", "until": "${window.to}"}}}


def one_row(request):
    return [{"id": request.query["since"], "at": request.query["since"]}]


class Gate:
    """Has each request wait for its turn."""

    def __init__(self, api):
        self.turns = threading.Semaphore(0)
        api.serve(lambda request: self.turns.acquire(timeout=100) and one_row(request))

    def let_through(self, count=1000):
        self.turns.release(count)
