"""Listings that recurse into folders."""
import pytest

TREE = {"source": "api", "request": {"query": {"in": "${folder}"}}, "key": "id", "etag": "etag",
        "tree": {"folder": {"kind": "folder"}}}


def item(id, name=None, kind="file"):
    return {"id": id, "name": name or id, "kind": kind, "etag": "1"}


def serve(job, folders):
    job.api.serve(lambda request: folders.get(request.query.get("in"), []))


@pytest.mark.slow
def test_a_second_sync_of_ten_thousand_items_writes_none(job):
    folders = {None: [item(f"d{n}", kind="folder") for n in range(20)],
               **{f"d{n}": [item(f"d{n}f{m}") for m in range(499)] for n in range(20)}}
    serve(job, folders)
    first = job.sync(**TREE)
    assert (first["rows_written"], first["batches"]) == (10000, 21)
    assert len(set(job.results(first["run"], "worker"))) == 2
    for record in folders["d3"]:
        record["link"] = "signed"
    job.sync()
    folders["d3"][0]["link"] = "signed anew for every listing"
    assert job.counts() == {"read": 10000, "unchanged": 10000}


def test_rows_keep_their_id_and_follow_their_folder_when_it_is_renamed_or_moved(job):
    folders = {None: [item("a", kind="folder"), item("b", kind="folder")], "a": [item("f", "x/y.txt")], "b": []}
    serve(job, folders)
    job.sync(**TREE)
    folders["b"].append({**folders[None].pop(0), "name": "renamed", "etag": "2"})
    assert job.counts() == {"read": 3, "written": 2, "unchanged": 1}
    assert job.target.run("SELECT id, parent_id, path FROM copy ORDER BY id") == \
        [("a", "b", "/b/renamed"), ("b", None, "/b"), ("f", "a", "/b/renamed/x\\/y.txt")]


def test_a_source_that_ignores_the_folders_id_fails(job):
    job.api.serve([item("a", kind="folder"), item("b", kind="folder")])
    assert "the source ignores the folder's id" in job.fails(**TREE, concurrency=1)


def test_a_cycle_fails(job):
    serve(job, {None: [item("a", kind="folder")], "a": [item("b", kind="folder")], "b": [item("a", kind="folder")]})
    assert "the folders have a cycle: a is inside itself, at /a/b/a" in job.fails(**TREE)


def test_a_folder_that_moves_during_the_read_is_kept_and_one_that_is_gone_is_deleted(job):
    folders = {None: [item("a", kind="folder"), item("b", kind="folder")], "a": [item("gone")],
               "b": [item("sub", kind="folder")], "sub": [item("f")]}

    def move_before_b(request):
        if request.query.get("in") == "b" and folders["b"]:
            folders["a"].append(folders["b"].pop())
        return folders[request.query.get("in")]
    serve(job, folders)
    job.sync(**TREE, concurrency=1)
    folders["a"].clear()
    job.api.serve(move_before_b)
    assert [run["rows_deleted"] for run in job.site.json("sync", job.name)] == [0, 1]
    assert sorted(job.target.column("SELECT path FROM copy")) == ["/a", "/a/sub", "/a/sub/f", "/b"]
