"""Kafka topics that the release loaded."""
from tests.harness.kafka import Kafka
from tests.upgrade.release import assert_migrated, upgrade


def test_a_topic_goes_on_from_its_offsets_and_is_known_from_then_on(job, kafka):
    job.connections["bus"] = {"type": "kafka", "url": kafka.url}
    kafka.send({"id": 1, "n": 1}, {"id": 2, "n": 1})
    job.sync(source="bus", topic="events", key="id")
    upgrade(job.site)

    kafka.send({"id": 1, "n": 2})
    assert job.counts() == {"read": 1, "written": 1} and job.target.contents("copy") == ["(1,2)", "(2,1)"]
    assert_migrated(job.target)

    with Kafka(events=2) as remade:
        remade.send(*({"id": id, "n": 3} for id in range(5)))
        job.connections["bus"]["url"] = remade.url
        assert "the topic events was made anew" in job.fails()
