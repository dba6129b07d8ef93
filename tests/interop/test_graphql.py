"""A real GraphQL server, Strawberry, whose Relay cursors are offsets in base64."""
import pathlib
import sqlite3

from tests.harness.waiting import free_port
from tests.interop.servers import TOOLS, call, serving, use_example
from tests.interop.tickets import UNSCHEDULED, Tickets, start_cluster


def test_books_follow_edits_and_deletes(site):
    port, file = free_port(), site.folder / "library.db"
    url = f"http://127.0.0.1:{port}"
    use_example(site, "graphql.yaml", url)
    source = sqlite3.connect(file, isolation_level=None)
    source.execute("CREATE TABLE books (id integer PRIMARY KEY, title text, published text, updated_at text)")
    source.executemany("INSERT INTO books VALUES (?1, 'Größe ' || ?1, date('1990-01-01', ?1 || ' days'), "
                       "datetime('2010-01-01', ?1 || ' days'))", [(n,) for n in range(120)])

    def assert_copied():
        copied = site.database.run("SELECT title, published::text FROM books")
        assert sorted(copied) == sorted(source.execute("SELECT title, published FROM books"))

    command = [TOOLS / "strawberry/bin/python", "-B", pathlib.Path(__file__).with_name("strawberry_library.py")]
    with serving([*command, file, str(port)], f"{url}/graphql?query=%7B__typename%7D"):
        site.run("sync")
        assert_copied()

        source.execute("UPDATE books SET title = title || '!', published = NULL, updated_at = datetime() WHERE id < 60")
        (run,) = site.json("sync")
        assert run["rows_written"] == 60 and run["rows_read"] < 120
        assert_copied()

        source.execute("DELETE FROM books WHERE id % 10 = 0")
        assert site.json("sync", "--full")[0]["rows_deleted"] == 12
        assert_copied()


def test_rows_become_tasks_by_mutations_though_workers_are_killed(site):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    use_example(site, "graphql-write.yaml", url, UNSCHEDULED)

    def ask(query):
        return call("POST", f"{url}/graphql", {"query": query})["data"]

    def read_remote():
        return [tuple(task.values()) for task in ask("{ tasks { ticket title body } }")["tasks"]]

    command = [TOOLS / "strawberry/bin/python", "-B", pathlib.Path(__file__).with_name("strawberry_planner.py")]
    with serving([*command, str(port)], f"{url}/graphql?query=%7B__typename%7D"):
        start_cluster(site)
        tickets = Tickets(site, read_remote)
        tickets.create_edit_and_remove()

        for title, complaint in ("''", "a task needs a title"), ("NULL", "not to be None"):
            tickets.run(f"UPDATE tickets SET title = {title} WHERE id = 1")
            assert complaint in tickets.sync_fails()

        (task,) = ask("{ tasks(ticket: 1) { id } }")["tasks"]
        ask(f"mutation {{ deleteTask(id: {task['id']}) }}")
        tickets.run("UPDATE tickets SET title = 'Back' WHERE id = 1")
        tickets.sync()
