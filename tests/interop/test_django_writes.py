"""Rows that are written back to a ModelViewSet of Django REST framework."""
import pathlib
import sqlite3

from tests.harness.waiting import free_port
from tests.interop.servers import TOOLS, serving, use_example
from tests.interop.tickets import UNSCHEDULED, Tickets, start_cluster

DJANGO = TOOLS / "django/bin/python", "-B", pathlib.Path(__file__).with_name("django_tasks.py")
TOKEN = "django-CANARY"


def test_rows_become_objects_once_though_workers_are_killed(site):
    port, file = free_port(), site.folder / "django.db"
    url = f"http://127.0.0.1:{port}"
    use_example(site, "django-rest-framework-write.yaml", url, UNSCHEDULED, DJANGO_TOKEN=TOKEN)
    with serving([*DJANGO, file, str(port), TOKEN], f"{url}/health"):
        remote = sqlite3.connect(file, isolation_level=None)
        remote.execute("INSERT INTO task VALUES (500, 7, 'There before', '')")
        start_cluster(site)
        tickets = Tickets(site, lambda: remote.execute("SELECT ticket, title, body FROM task"))
        tickets.create_edit_and_remove()
        assert remote.execute("SELECT id FROM task WHERE ticket = 7").fetchall() == [(500,)]

        remote.execute("DELETE FROM task WHERE ticket = 1")
        tickets.run("UPDATE tickets SET title = repeat('long', 10) WHERE id = 1")
        assert "no more than 20 characters" in tickets.sync_fails()
        tickets.run("UPDATE tickets SET title = 'Back' WHERE id = 1")
        tickets.sync_under_kills(1)
