"""The README and the guides are true.

The tutorial is run by test_kit.py, the RPC page by test_monitoring.py, and the commands that deploy and install by
tests/cluster and tests/install.
"""
import re
import subprocess

import pytest

from tests.harness.site import ROOT

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
ORDERS = """CREATE TABLE orders (id int PRIMARY KEY, status text, total numeric);
            INSERT INTO orders VALUES (1, 'open', 150), (2, 'paid', 20)"""
CONNECTIONS = {"shop": "{type: postgres, url: 'postgres://127.0.0.1/shop'}", "inbox": "{type: files, url: .}",
               "tracker": "{type: rest, url: 'http://127.0.0.1:1'}", "drive": "{type: rest, url: 'http://127.0.0.1:1'}"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.S)


def shell(site, text, **env):
    env = {**site.env, "PATH": f"{site.program.parent}:/usr/bin", **env}
    done = subprocess.run(["sh", "-ec", text], cwd=site.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_readme_syncs_a_database(bare, new_database):
    source = new_database()
    source.run(ORDERS)
    (bare.folder / "build").symlink_to(bare.program.parent)
    _, *lines = blocks("README.md", "sh")[1].splitlines()  # the first line builds the program
    said = shell(bare, "\n".join(lines).replace("postgres://user:password@host/shop", source.url))
    assert "2 read, 2 written" in said and re.search(r"orders +\| \{", said)


@pytest.mark.slow_after_first
@pytest.mark.parametrize("page, proof", [
    ("live.md", "At the source: where status = open"), ("schedules.md", "succeeded"),
    ("pipelines.md", "1 read, 0 written"), ("verify.md", "equals")])
def test_a_guides_commands_run(site, new_database, page, proof):
    source = new_database()
    source.run(ORDERS)
    (site.folder / "people.csv").write_text("id\n1\nx\n")
    site.write({"connections": {"shop": {"type": "postgres", "url": source.url},
                                "inbox": {"type": "files", "url": "."}},
                "collections": {"orders": {"source": "shop", "table": "orders"},
                                "people": {"source": "inbox", "files": "*.csv", "settle": "0s", "max_rejected": 1,
                                           "columns": {"id": "integer"}}}})
    site.run("sync")
    assert proof in shell(site, "".join(blocks(page, "sh")), LOGICAL_DATE="2027-01-31")


def test_the_weld_guides_command_runs(bare, api):
    api.serve({"schema": {"employees": {"primary_key": "id"}}})
    shell(bare, blocks("weld.md", "sh")[0].replace("https://hr.example.com", api.url).replace("…", "token"))
    assert 'tables: ["*"]' in (bare.folder / "tidemark.yaml").read_text()


def complete(text):
    """A whole file, from one that leaves out what its page has no need to show."""
    if text.startswith("into:"):
        text = "  push:\n    source: local\n    table: t\n    target: tracker\n" + re.sub("(?m)^(?=.)", "    ", text)
    text = "collections:\n" * text.startswith(" ") + text
    if "connections:" not in text:
        text += "connections:\n" + "".join(f"  {name}: {entry}\n" for name, entry in CONNECTIONS.items())
    return text + next(block for block in blocks("pipelines.md", "yaml") if "shapes:" in block) * ("shape:" in text)


def test_every_file_that_is_shown_is_valid(site):
    site.start_coordinators()
    texts = [text for page in PAGES if page != "connector-tutorial.md" for text in blocks(page, "yaml")
             if "scrape_configs" not in text]
    assert len(texts) > 15

    subprocess.run("openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=test".split(),
                   cwd=site.folder, check=True, capture_output=True)
    key, certificate = (site.folder / "key").read_text(), (site.folder / "certificate").read_text()
    values = {"ALERT_URL": "http://127.0.0.1:1", "SERVICE_KEY": key, "LEDGER_KEY": key, "LEDGER_CA": certificate,
              "LEDGER_CERTIFICATE": certificate}
    for text in texts:
        site.write(complete(text))
        values["SOURCE_URL"] = "DSN=erp" if "type: odbc" in text else "postgres://127.0.0.1/a"
        site.run("apply", "--dry-run", env={
            name: values.get(name, "postgres://127.0.0.1/a")
            for name in re.findall(r"\$\{env\.(\w+)", text)})


def test_every_command_option_and_link_that_is_named_exists(bare):
    helps = {}
    for page, text in PAGES.items():
        for command, rest in re.findall(r"(?m)(?:^|`|/|\| )tidemark ([a-z][a-z-]+)([^`#\n]*)", text):
            helps[command] = helps.get(command) or bare.run(command, "--help").stdout
            known = set(helps[command].replace("=", " ").split())
            assert command == "sql" or set(re.findall(r"--[a-z-]+", rest)) <= known, (page, command, rest)
        prose = re.sub(r"(?ms)^```.*?^```", "", text)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = ROOT / ("." if page == "README.md" else "docs") / (path or page)
            assert target.exists(), (page, path)
            heading = rf"(?mi)^#+ `?{anchor.replace('-', '.')}`?$"
            assert not anchor or re.search(heading, target.read_text()), (page, anchor)
    assert len(helps) > 15
    assert {name for name in PAGES if name != "README.md"} <= set(re.findall(r"docs/([\w-]+\.md)", PAGES["README.md"]))
