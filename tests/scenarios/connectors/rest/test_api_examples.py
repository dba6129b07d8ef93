"""Each file in examples/apis, against an imitation of its API whose records are edited while they are read."""
import re

import pytest

from tests.harness.site import ROOT
from tests.imitations import feeds, searches
from tests.imitations.service import TOKEN

SERVICES = {service.__name__.lower(): service for module in (feeds, searches) for service in vars(module).values()
            if isinstance(service, type) and hasattr(service, "copy")}


@pytest.mark.parametrize("example", sorted((ROOT / "examples/apis").iterdir()), ids=lambda path: path.stem)
def test_the_table_ends_up_equal_to_the_source(site, api, example):
    service = SERVICES[example.stem.replace("-", "")](api.url, example.stem)
    api.serve(service)
    text = example.read_text()
    for old, new in service.rewrites.items():
        text = text.replace(old, new)
    site.write(re.sub(r"rate: \S+", "rate: 500/s", re.sub(r"https://[\w.]+", api.url, text)))
    site.env.update({name: "me@example.com" if name.endswith("EMAIL") else TOKEN
                     for name in re.findall(r"\${env\.(\w+)}", text)})
    site.start_coordinators(1, "--transient")
    site.start_workers()

    def sync(*flags, edits=0):
        service.edits_left = edits
        site.run("sync", *flags)
        service.edits_left = 0
        service.catch_up()
        return sorted(site.database.run(service.copy))

    def source():
        return sorted((record.id, record.name) for record in service.live())

    sync(edits=20)
    copied = sync()
    if isinstance(service, searches.Slack):  # whose edits cannot be asked for
        assert {id for id, _ in copied} >= {id for id, _ in source()}
    else:
        assert set(copied) >= set(source()) if service.needs_full_read else copied == source()
    for _ in range(9):
        service.edit()
    service.catch_up()
    sync(*["--full"] * service.needs_full_read, edits=3)
    assert {id for id, _ in sync()} >= {id for id, _ in source()}
    assert sync(*["--full"] * service.needs_full_read) == source()
    assert service.calls > max(service.throttled_at)
