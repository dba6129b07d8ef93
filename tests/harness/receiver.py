"""An API that is written to, and honours idempotency keys."""
import json
import threading

from .api import reply


class Receiver:
    """PUT and DELETE /items/ID, and POST /items with a row or a list. It refuses a row whose name is "bad"."""

    def __init__(self, api):
        self.api, self.rows, self.applied, self.answers, self.lock = api, {}, [], {}, threading.Lock()
        api.serve(self.answer)

    def store(self, row):
        if row.get("name") == "bad":
            return {"error": "no bad names"}
        self.rows[row["id"]] = row
        self.applied.append(row)
        return {}

    def apply(self, request):
        if request.method == "DELETE":
            return {} if self.rows.pop(int(request.path.rpartition("/")[2]), None) else reply({}, 404)
        body = json.loads(request.body, parse_float=str)
        if isinstance(body, list):
            return {"results": [self.store(row) for row in body]}
        outcome = self.store(body)
        return reply(outcome, 422 if outcome else 200)

    def answer(self, request):
        with self.lock:
            key = request.headers["Idempotency-Key"]
            if key not in self.answers:
                self.answers[key] = self.apply(request)
            return self.answers[key]

    def take_requests(self):
        """Those since the last call, sorted."""
        taken = sorted(f"{request.method} {request.path}" for request in self.api.requests)
        self.api.requests.clear()
        return taken
