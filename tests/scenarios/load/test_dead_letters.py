"""Rows that cannot be stored are kept whole, once, and can be loaded after a fix."""
import decimal
import json
import random

import pytest

from tests.harness.api import reply

SOURCE = "CREATE TABLE t (id int PRIMARY KEY, n text, tags int[] DEFAULT '{1,2}');"


def letters(job, columns="record->>'id'"):
    return job.target.run(f"SELECT {columns} FROM tidemark_load.dead_letter ORDER BY 1")


def replay(job):
    run, = job.site.json("dead-letters", "replay", job.name)
    return {name[5:]: count for name, count in run.items() if name.startswith("rows_") and count}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("batch_rows", [1, 3, 20])
def test_rows_that_break_a_constraint_are_kept_with_reasons_up_to_the_limit(job, batch_rows):
    job.source.run(SOURCE + "INSERT INTO t SELECT generate_series(1, 20)")
    job.target.run("CREATE TABLE copy (id int CONSTRAINT inner_ids CHECK (id BETWEEN 3 AND 19))")
    assert "than the 2 that max_rejected allows" in job.fails(table="t", batch_rows=batch_rows, max_rejected="10%")
    assert not letters(job)
    for written in 17, 0:
        counts = job.counts(max_rejected=3)
        assert (counts["rejected"], counts.get("written", 0)) == (3, written)
        assert letters(job) == [("1",), ("2",), ("20",)]
    listed = job.site.json("dead-letters", "list", job.name)[0]
    assert "inner_ids" in listed["reason"] and listed["record"]["tags"] == [1, 2] and "of batch" in listed["place"]
    job.target.run("ALTER TABLE copy DROP CONSTRAINT inner_ids, ADD CHECK (id > 1)")
    assert replay(job) == {"read": 3, "written": 2, "rejected": 1} and letters(job) == [("1",)]
    assert job.target.run("SELECT tags FROM copy WHERE id = 20") == [([1, 2],)]


def test_a_newer_row_outdates_a_letter_so_that_no_replay_can_undo_it(job):
    job.source.run(SOURCE + "INSERT INTO t VALUES (1, '1'), (2, '2'), (3, '3')")
    job.sync(table="t", watermark="xmin", max_rejected=5, columns={"n": "int"})
    job.source.run("UPDATE t SET n = 'bad' WHERE id < 3")
    assert job.counts() == {"read": 2, "rejected": 2}
    job.source.run("UPDATE t SET n = '10' WHERE id = 1")
    job.sync()
    checkpoint = job.checkpoint()
    job.target.run("""UPDATE tidemark_load.dead_letter SET record = record || '{"n": "20"}'""")
    assert replay(job) == {"read": 1, "written": 1}
    assert job.target.run("SELECT id, n FROM copy ORDER BY 1") == [(1, 10), (2, 20), (3, 3)]
    assert job.checkpoint() == checkpoint and not job.sync()["notices"]


def test_in_one_run_only_the_newest_version_of_a_key_decides(job):
    job.api.serve([{"id": 1, "n": "bad"}, {"id": 1, "n": 1}, {"id": 2, "n": 2}, {"id": 2, "n": "bad"}, {"n": 3}])
    assert job.counts(source="api", key="id", columns={"n": "int"}, max_rejected=5) == \
        {"read": 5, "written": 1, "superseded": 2, "rejected": 2}
    job.target.run("""UPDATE tidemark_load.dead_letter SET record = record || '{"id": 1}' WHERE key IS NULL""")
    assert replay(job) == {"read": 2, "rejected": 2}
    assert letters(job, "reason")[1] == ("the table has a row with its key, which may be newer",)


def test_a_read_of_no_table_that_rejects_a_row_deletes_none(job):
    job.source.run(SOURCE + "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    job.sync(query="TABLE t", key="id", max_rejected=1)
    job.target.run("ALTER TABLE copy ADD CHECK (n <> 'bad')")
    job.source.run("DELETE FROM t WHERE id = 1; UPDATE t SET n = 'bad' WHERE id = 2; INSERT INTO t VALUES (4)")
    assert job.counts() == {"read": 3, "written": 1, "unchanged": 1, "rejected": 1}
    job.source.run("DELETE FROM t WHERE id = 2")
    assert job.counts()["deleted"] == 2 and not letters(job)


def test_a_mirror_keeps_the_old_version_of_a_rejected_row_and_deletes_the_others(job):
    job.source.run(SOURCE + "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    job.sync(table="t", max_rejected=1)
    job.target.run("ALTER TABLE copy ADD CHECK (n <> 'bad')")
    job.source.run("DELETE FROM t WHERE id = 1; UPDATE t SET n = 'bad' WHERE id = 2")
    assert job.counts() == {"read": 2, "unchanged": 1, "rejected": 1, "deleted": 1}
    assert job.target.run("SELECT id, n FROM copy ORDER BY id") == [(2, "b"), (3, "c")]


BAD = [rb'{"id":1,"s":"left\u0000right"}', rb'{"id":2,"a":[{"\u0000":1}]}', rb'{"id":3,"s":"ok\ud83c"}']
GOOD = rb'{"id":4,"s":"\\u0000 \ud83c\udf31"}'


def test_text_that_postgresql_cannot_hold_is_kept_as_it_came(job):
    job.api.serve(reply(b"[" + b",".join([*BAD, b'{"id":5,"id":6}', b'{"id":1e99999}', GOOD]) + b"]"))
    for _ in range(2):
        assert job.counts(source="api", key="id", max_rejected=5)["rejected"] == 5
    assert job.target.run("TABLE copy") == [(4, "\\u0000 🌱")]
    assert len(letters(job)) == 5 and {text.decode() for text in BAD} < {text for text, in letters(job, "record")}


def test_or_is_repaired_on_request_and_counted(job):
    job.api.serve(lambda r: reply(bytes([byte]) for byte in b"[" + b",".join([*BAD, GOOD]) + b"]"))
    assert job.sync(source="api", key="id", bad_characters="replace")["notices"] == \
        ["Bad characters replaced by U+FFFD: 3."]
    assert job.target.column("SELECT s FROM copy ORDER BY id") == ["left\ufffdright", None, "ok\ufffd", "\\u0000 🌱"]


def test_a_transformer_can_reject_a_row_and_a_replay_runs_it_again(job):
    job.source.run(SOURCE + "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    name = job.site.install("""#!/bin/sh\nsed '/"b"/c "not b"'""")
    assert job.counts(table="t", max_rejected=1, into={"transformer": name, "key": "id"})["rejected"] == 1
    assert letters(job, "reason") == [("not b",)]
    job.site.install("#!/bin/sh\ncat", name)
    assert replay(job) == {"read": 1, "written": 1} and not letters(job)


VALUES = ["0", "-7", "9007199254740993", "18446744073709551617", "1.50", "7310000000.123456789012", "1e3", "true",
          "null",
          '"0042"', '""', r'"tab\t \\ \"é\" \n"', '{"a":[1.10,null]}', "[]"]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("seed", range(4))
def test_random_rows_that_drift_arrive_exactly_in_any_order_and_are_all_accounted_for(job, seed):
    draw, expected = random.Random(seed), {}

    def exact(text):
        return json.loads(text, parse_float=decimal.Decimal, parse_int=decimal.Decimal)

    def answer(request):
        return reply(f"[{','.join(parts[int(request.query['part'])])}]".encode())
    job.api.serve(answer)
    for run in range(3):
        kinds = {field: draw.sample(VALUES, draw.randint(1, 2)) for field in draw.sample("abcde", 3)}
        records = [{"id": draw.randrange(60), "version": run * 1000 + n, "amount": draw.choice(["1", "2", "3", '"x"']),
                    "keep": draw.choice(["true", "true", "false"]),
                    **{field: draw.choice(pool) for field, pool in kinds.items() if draw.random() < 0.8}}
                   for n in range(80)]
        texts = ["{" + ",".join(f'"{name}":{value}' for name, value in record.items()) + "}" for record in records]
        newest = {record["id"]: exact(text) for record, text in zip(records, texts)
                  if record["keep"] == "true" or not seed % 2}
        expected.update({id: record for id, record in newest.items() if record["amount"] != "x"})
        draw.shuffle(texts)
        parts = [texts[n::4] for n in range(4)]
        counts = job.counts(
            source="api", for_each=[{"n": n} for n in range(4)], request={"query": {"part": "${parent.n}"}}, key="id",
            watermark="version", columns={"amount": "int"}, max_rejected="100%",
            into={"mode": "merge", "match": {"keep": True}} if seed % 2 else {"mode": "merge"})
        assert counts.pop("read") == sum(counts.values()) == 80
        loaded = {int(row["id"]): row for row in map(exact, job.target.column("SELECT to_json(t)::text FROM copy t"))}
        assert {id: {name: value for name, value in row.items() if value is not None}
                for id, row in loaded.items()} == \
            {id: {name: value for name, value in row.items() if value is not None}
                for id, row in expected.items()}


def test_a_replay_never_undoes_another_collections_row(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, n text); INSERT INTO t VALUES (1, 'old'), (2, 'x')")
    job.target.run("CREATE TABLE copy (id int PRIMARY KEY, n text CONSTRAINT fresh CHECK (n <> 'old'))")
    job.others[f"{job.name}b"] = {"source": "db", "target": "warehouse", "query": "SELECT 1 AS id, 'new' AS n",
                                  "key": "id", "into": {"table": "copy"}}
    job.sync(table="t", max_rejected=1)
    job.site.run("sync", f"{job.name}b")
    job.target.run("ALTER TABLE copy DROP CONSTRAINT fresh")
    assert replay(job) == {"read": 1, "rejected": 1} and job.target.contents("copy") == ["(1,new)", "(2,x)"]


@pytest.mark.parametrize("into", [{"condition": "n::int > 5"}, {"key": "k", "projection": {"k": "n::int"}}])
def test_a_letter_goes_when_its_row_changes_whatever_a_transform_makes_of_that(job, into):
    job.source.run(SOURCE + "INSERT INTO t VALUES (1, '7'), (2, 'x')")
    job.sync(table="t", watermark="xmin", max_rejected=1, into=into)
    job.source.run("UPDATE t SET n = '2' WHERE id = 2")
    assert letters(job) and job.sync() and not letters(job)


def test_a_transformers_letter_is_added_though_an_equal_row_is_there(job):
    name = job.site.install("#!/bin/sh\n" + r"""sed -e '1c {"x": "a"}' -e '2c {"x": "\\u0000"}'""")
    job.source.run(SOURCE + "INSERT INTO t VALUES (1), (2)")
    assert job.counts(table="t", max_rejected=1, into={"transformer": name})["rejected"] == 1
    job.site.install("""#!/bin/sh\nsed 's/.*/{"x": "a"}/'""", name)
    replay(job)
    assert job.target.contents("copy") == ["(a)", "(a)"]


def test_a_word_is_no_date(job):
    job.api.serve([{"day": word} for word in ("today", "now", "epoch", "2024-01-31")])
    assert job.counts(source="api", columns={"day": "date"}, max_rejected=3) == {"read": 4, "written": 1, "rejected": 3}


def test_a_replay_gives_back_what_jsonb_cannot_hold_beside_the_fields_that_were_fixed(job):
    columns = "id int, n int, doc json, nothing jsonb, shifted int[], zero float8, code char(4), texts jsonb, at date"
    job.source.run(f"""CREATE TABLE t ({columns}); INSERT INTO t VALUES
        (1, -1, '{{"b":1,  "a":2, "a":3}}', 'null', '[0:1]={{7,8}}', '-0', 'ab', '"x"', '2024-01-31')""")
    job.target.run(f"CREATE TABLE copy ({columns}, CHECK (n > 0))")
    assert job.counts(table="t", max_rejected=1) == {"read": 1, "rejected": 1}
    job.target.run("""UPDATE tidemark_load.dead_letter SET record = record || '{"n": 1, "texts": ["y"]}'""")
    job.source.run("""UPDATE t SET n = 1, texts = '["y"]'""")
    assert replay(job) == {"read": 1, "written": 1}
    job.assert_copied()
