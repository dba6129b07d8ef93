#!/usr/bin/python3
"""A paged API over the ISO 639-3 languages of Debian's iso-codes, with made-up timestamps.

    api.py serve              Prints its address, then serves until standard input closes.
    api.py rename CODE NAME   Edits a language, which the API shows at once.

GET /languages?since=TIME&until=TIME&after=CODE, with the bearer token ISO_TOKEN, answers
{"items": [...], "next": CODE or null}. The records are kept in TIDEMARK_HOME/languages.json.
"""

import json
import os
import sys
from datetime import datetime, timedelta, timezone
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

ISO_CODES = Path("/usr/share/iso-codes/json/iso_639-3.json")
FIRST_UPDATE = datetime(2024, 1, 1, tzinfo=timezone.utc)
PAGE_SIZE = 250

Language = dict[str, str]


def store() -> Path:
    return Path(os.environ["TIDEMARK_HOME"], "languages.json")


def load() -> list[Language]:
    languages: list[Language] = json.loads(store().read_bytes())
    return languages


def seed() -> None:
    """Spreads the languages' timestamps evenly from FIRST_UPDATE to yesterday."""
    languages = json.loads(ISO_CODES.read_bytes())["639-3"]
    gap = (datetime.now(timezone.utc) - timedelta(days=1) - FIRST_UPDATE) / len(languages)
    for place, language in enumerate(languages):
        language["updated_at"] = (FIRST_UPDATE + place * gap).isoformat(timespec="seconds")
    store().write_text(json.dumps(languages))


def rename(code: str, name: str) -> None:
    languages = {language["alpha_3"]: language for language in load()}
    languages[code].update(name=name, updated_at=datetime.now(timezone.utc).isoformat(timespec="seconds"))
    store().write_text(json.dumps(list(languages.values())))


def page(since: str, until: str, after: str = "") -> dict[str, object]:
    start, end = datetime.fromisoformat(since), datetime.fromisoformat(until)
    found = [language for language in load()
             if language["alpha_3"] > after and start <= datetime.fromisoformat(language["updated_at"]) <= end]
    items = sorted(found, key=lambda language: language["alpha_3"])[:PAGE_SIZE]
    return {"items": items, "next": items[-1]["alpha_3"] if len(found) > PAGE_SIZE else None}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if self.headers["Authorization"] != f"Bearer {os.environ['ISO_TOKEN']}":
            self.answer(HTTPStatus.UNAUTHORIZED, {"error": "wrong or missing token"})
        elif url.path != "/languages":
            self.answer(HTTPStatus.NOT_FOUND, {"error": "try /languages"})
        else:
            try:
                self.answer(HTTPStatus.OK, page(**dict(parse_qsl(url.query))))
            except (TypeError, ValueError):
                self.answer(HTTPStatus.BAD_REQUEST, {"error": "give since and until as RFC 3339 times"})

    def answer(self, status: HTTPStatus, body: object) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def serve() -> None:
    seed()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()  # ends when whoever started us does, however that happens


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve"]:
            serve()
        case ["rename", code, name]:
            rename(code, name)
        case _:
            sys.exit(__doc__)
