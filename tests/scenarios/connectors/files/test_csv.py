"""CSV as people save it, with a case of each kind. The rest are in tests/unit/worker/format/."""
import csv
import io
import pathlib
import random
import shutil

import pytest

CLEAN = 'id,name,zip,amount,born\n1,"Marsh, Eli",00731,1234.5,2024-01-31\n2,Zoë,10115,-0.25,2024-02-01\n'
GERMAN = 'id;name;zip;amount;born\n1;Marsh, Eli;00731;1.234,5;31.01.2024\n2;Zoë;10115;-0,25;01.02.2024\n'
SAVED = {
    "semicolons and decimal commas": GERMAN,
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN,
    "a title": "People\nExported:,2024-03-01,,,\n\n" + CLEAN,
    "an untidy header": CLEAN.replace("id,name,zip", " ID, Name\u00a0,ZIP "),
}


def test_a_file_as_people_save_it_loads_like_a_clean_one(job, inbox):
    (inbox / "a.csv").write_text(CLEAN)
    for name, text in SAVED.items():
        (inbox / f"{name}.csv").write_bytes(text.encode("utf-16" if "UTF-16" in name else "utf-8"))
    job.sync(file_column="file")
    assert job.target.types("copy") == \
        {"id": "bigint", "name": "text", "zip": "text", "amount": "numeric", "born": "date", "file": "text"}
    loaded = dict(job.target.run("SELECT file, array_agg((id, name, zip, amount, born)::text ORDER BY id) "
                                 "FROM copy GROUP BY 1"))
    clean = ['(1,"Marsh, Eli",00731,1234.5,2024-01-31)', "(2,Zoë,10115,-0.25,2024-02-01)"]
    assert loaded == {f"{name}.csv": clean for name in ["a", *SAVED]}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("text, message, remedy, row", [
    (b"id,born\n1,01/02/2024\n", 'dates is needed, as day_first or month_first: line 2 has "01/02/2024" for born',
     {"dates": "day_first"}, "(1,2024-02-01)"),
    (b'id,n\n1,"1,234"\n', 'line 2 has "1,234" for n', {"decimal": "."}, "(1,1234)"),
    (b"\xef\xbb\xbf8,2\n", 'header is needed, since line 1 has "8" for a name', {"header": ["id", "qty"]}, "(8,2)"),
    (b"id,name\n1,Zo\xeb\n", "set encoding", {"encoding": "windows-1252"}, "(1,Zoë)"),
    ("id,name\n1,Zoë\n".encode("utf-16-le"), "encoding is needed", {"encoding": "utf-16le"}, "(1,Zoë)"),
    (b"id,n\n1,5\nTotal:,5\n", 'totals is needed, as skip or keep, since line 3', {"totals": "skip"}, "(1,5)"),
    (b"Stock, March\n\nid,qty\n1,5\n", "skip_lines is needed, as 0 or 2", {"skip_lines": 2}, "(1,5)"),
    (b"a,b;c\nx,y;z\n", "delimiter is needed", {"delimiter": ";"}, '("x,y",z)'),
])
def test_a_doubt_is_an_error_that_names_the_setting(job, inbox, text, message, remedy, row):
    (inbox / "a.csv").write_bytes(text)
    error = job.fails(status=1 if message == "set encoding" else 2)
    assert message in error and "a.csv" in error
    job.sync(**remedy)
    assert job.target.contents("copy") == [row]


def test_nothing_is_taken_for_what_it_only_resembles(job, inbox):
    (inbox / "a.csv").write_text("ip;cost\n192.168.100.200;1,5\n")
    job.sync()
    assert job.target.contents("copy") == ["(192.168.100.200,1.5)"]


@pytest.mark.parametrize("is_users", [True, False])
def test_a_column_that_is_text_takes_values_as_they_are_spelled(job, inbox, is_users):
    texts = ["n/a", "TRUE", "1,50", "1/13/24", "2024-01-01T10:00:00+02:00"]
    job.target.run("CREATE TABLE copy (id int, note text)" if is_users else "SELECT")
    for n, text in list(enumerate(texts))[is_users:]:
        (inbox / f"{n}.csv").write_text(f'id,note\n{n},"{text}"\n')
        job.sync()
    assert job.target.column("SELECT note FROM copy ORDER BY id") == texts[is_users:]


def test_a_large_file_is_read_as_a_small_one_would_be(job, inbox):
    (inbox / "a.csv").write_text("id,closed,pad\n" + f"1,,{'x' * 1000}\n" * 8500 + "2,1/31/2024,y\n")
    job.sync()
    assert job.target.types("copy")["closed"] == "date"


def test_text_is_not_taken_for_a_number_or_a_null(job, inbox):
    (inbox / "a.csv").write_text('id,code\n1,00731\n2,4E2\n3,NA\n4,""\n5,\n6,5" pipe\n')
    job.sync()
    assert job.target.column("SELECT code FROM copy ORDER BY id") == ["00731", "4E2", "NA", "", None, '5" pipe']


def test_ragged_rows_are_refused_with_file_and_line(job, inbox):
    (inbox / "a.csv").write_text("id,item,qty\n1,nut,large,5\n2,bolt\n3,pin,1\n")
    assert "a.csv" in (error := job.fails()) and "2 has 4 fields, where its header has 3" in error
    assert job.counts(max_rejected=2) == {"read": 3, "written": 1, "rejected": 2}
    assert job.target.run("SELECT place, record FROM tidemark_load.dead_letter ORDER BY 1") == \
        [("a.csv:2", "1,nut,large,5"), ("a.csv:3", "2,bolt")]
    (inbox / "b.csv").write_text('id,item,qty\n4,"open,1\n5,x,1\n')
    assert "line 2 has a quote that is never closed" in job.fails()


def test_the_ieee_registries_load_as_python_reads_them(job, inbox):
    expected = []
    for path in pathlib.Path("/usr/share/ieee-data").glob("*.csv"):
        shutil.copy(path, inbox)
        expected += map(tuple, list(csv.reader(path.open(newline="")))[1:])
    job.sync(batch_kb=512)
    assert len(expected) > 40000
    assert sorted(tuple(value or "" for value in row) for row in job.target.run("TABLE copy")) == sorted(expected)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_large_file_is_split_between_records_whatever_they_hold(job, inbox, seed):
    draw, text = random.Random(seed), io.StringIO()
    rows = [(n, "x" + "".join(draw.choices('ab,"\n\r\\é\t', k=draw.randrange(30)))) for n in range(2000)]
    csv.writer(text).writerows([("id", "note"), *rows])
    (inbox / "a.csv").write_bytes(b"\xef\xbb\xbf" + text.getvalue().encode())
    assert len(job.results(job.sync(batch_kb=2)["run"])) > 15
    assert sorted(job.target.run("TABLE copy")) == rows


def test_a_column_of_numbers_that_later_has_a_code_becomes_text_and_loses_nothing(job, inbox):
    (inbox / "a.csv").write_text("id,ref\n1,12.50\n")
    job.sync()
    (inbox / "b.csv").write_text("id,ref\n2,0042\n")
    job.sync()
    assert job.target.run("SELECT ref FROM copy ORDER BY id") == [("12.50",), ("0042",)]


def test_a_cell_that_goes_into_jsonb_is_parsed(job, inbox):
    (inbox / "a.csv").write_text('declared,made\n"{""a"": 1}",[2]\n')
    job.target.run("CREATE TABLE copy (made jsonb)")
    job.sync(columns={"declared": "jsonb"})
    assert job.target.run("TABLE copy") == [([2], {"a": 1})]


@pytest.mark.parametrize("key", ["id", None])
def test_a_column_that_turns_to_text_keeps_its_rows_and_what_the_user_did_to_them(job, inbox, key):
    (inbox / "a.csv").write_text("id;price;due\n1;1.234,50;31.01.2024\n2;2,50;\n3;ragged;;row\n")
    job.sync(key=key, max_rejected=1, delimiter=";", into={"missing": "keep"})
    job.target.run("DELETE FROM copy WHERE id = 2; ALTER TABLE copy ADD mine text; UPDATE copy SET mine = 'kept'")
    (inbox / "b.csv").write_text("id;price;due\n4;free;soon\n")
    assert job.counts() == {"read": 1, "written": 1}
    assert job.target.contents("copy") == ["(1,1234.50,2024-01-31,kept)", "(4,free,soon,)"]


@pytest.mark.parametrize("header, names", [("due_on", None), ("Due On", "snake_case")])
@pytest.mark.parametrize("is_users, due", [(True, "31.01.2024"), (False, "2024-01-31")])
def test_a_column_that_was_blank_at_first_is_text_only_if_the_user_made_it(job, inbox, header, names, is_users, due):
    if is_users:
        job.target.run("CREATE TABLE copy (id int, due_on text)")
    for name, line in {"a": "1;", "b": "2;31.01.2024"}.items():
        (inbox / f"{name}.csv").write_text(f"id;{header}\n{line}\n")
        job.sync(names=names)
    assert job.target.contents("copy") == ["(1,)", f"(2,{due})"]


def test_one_bad_cell_for_a_users_column_of_numbers_costs_only_its_row(job, inbox):
    job.target.run("CREATE TABLE copy (id int, price numeric)")
    (inbox / "a.csv").write_text("id;price\n1;1,50\n2;free\n")
    assert job.counts(max_rejected=1) == {"read": 2, "written": 1, "rejected": 1}
    (inbox / "b.csv").write_text("id;price\n3;2,50\n")
    job.sync()
    assert job.target.contents("copy") == ["(1,1.50)", "(3,2.50)"]


def test_a_file_with_nothing_but_a_word_for_null_leaves_a_column_numeric(job, inbox):
    for name, line in {"a": "1,5.5", "b": "2,N/A"}.items():
        (inbox / f"{name}.csv").write_text(f"id,n\n{line}\n")
        job.sync(nulls=["NULL", "-"])
    assert job.target.types("copy")["n"] == "numeric" and job.target.contents("copy") == ["(1,5.5)", "(2,)"]


def test_a_corrected_setting_reaches_the_rows_that_have_landed(job, inbox):
    (inbox / "a.csv").write_text("id,day\n1,01/02/2024\n")
    job.sync(dates="month_first")
    assert "all of them were read" in job.sync(dates="day_first")["notices"][0]
    assert job.target.contents("copy") == ["(1,2024-02-01)"]


@pytest.mark.parametrize("name, export, message", [
    ("a.csv", "id,n\n1,5\n", "Session expired\n"),
    ("a.json", '[{"id": 1, "n": 5}]', '{"n": 401, "error": "expired"}'),
])
def test_a_servers_message_that_is_saved_over_an_export_deletes_nothing(job, inbox, name, export, message):
    (inbox / name).write_text(export)
    job.sync(files="*")
    (inbox / name).write_text(message)
    assert "hardly any of those of the collection's other files" in job.fails()
    assert job.target.contents("copy") == ["(1,5)"]
