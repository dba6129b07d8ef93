"""The tutorial's source: users, whose folders hold todos and further folders. Usage: server.py PORT"""
import http.server
import json
import sys
import urllib.parse
from typing import Any

ITEMS: dict[str, dict[str, Any]] = {}


def save(key: str, parent: str, name: str, is_folder: bool = False) -> None:
    revision = max((item["revision"] for item in ITEMS.values()), default=0) + 1
    ITEMS[key] = {"id": key, "parent": parent, "name": name, "is_folder": is_folder, "revision": revision}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        """/revision, or /items?folder=ID"""
        address = urllib.parse.urlsplit(self.path)
        folder = dict(urllib.parse.parse_qsl(address.query)).get("folder")
        self.answer(max(item["revision"] for item in ITEMS.values()) if address.path == "/revision"
                    else [item for item in ITEMS.values() if item["parent"] == folder])

    def do_POST(self) -> None:
        """Adds a todo, given the form folder=ID&name=TEXT."""
        form = dict(urllib.parse.parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        save(f"todo-{len(ITEMS)}", form["folder"], form["name"])
        self.answer({})

    def answer(self, value: Any) -> None:
        self.send_response_only(200 if self.headers["Authorization"] == "Bearer demo-token" else 401)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


for user in "ada", "ben", "cho":
    save(user, "root", user.title(), is_folder=True)
    save(f"{user}-work", user, "Work", is_folder=True)
    save(f"{user}-1", user, "Water the plants")
    save(f"{user}-2", f"{user}-work", "Write the report")
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
