"""S3, on a real SeaweedFS that checks signatures."""
import contextlib
import json

import boto3
import botocore.config
import botocore.exceptions
import pytest

from tests.harness.waiting import free_port, wait_for
from tests.interop.servers import TOOLS, serving

KEYS = {"access_key": "tidemark", "secret_key": "s3/secret+CANARY"}
AWKWARD = ["a b", "a+b", "50%25", "q?x=1&y#z", "größe 東京", "<it's \"x\">", "~*(!)", "deep/er/=;@,"]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seaweedfs")
    (folder / "s3.json").write_text(json.dumps({"identities": [{
        "name": "tidemark", "actions": ["Admin"], "credentials": [
            {"accessKey": KEYS["access_key"], "secretKey": KEYS["secret_key"]}]}]}))
    ports = {f"{part}.port{kind}": free_port()
             for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")}
    client = boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{ports['s3.port']}",
                          aws_access_key_id=KEYS["access_key"], aws_secret_access_key=KEYS["secret_key"],
                          config=botocore.config.Config(proxies={}))

    def makes_bucket():
        with contextlib.suppress(botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            return client.create_bucket(Bucket="lake")

    with serving([TOOLS / "seaweedfs/bin/weed", "server", "-s3", f"-dir={folder}", f"-s3.config={folder}/s3.json",
                  "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0",
                  "-master.volumeSizeLimitMB=64",
                  *(f"-{name}={port}" for name, port in ports.items())],
                 f"http://127.0.0.1:{ports['master.port']}/cluster/status"):
        wait_for(makes_bucket)
        yield client


@pytest.fixture
def put(job, s3):
    job.connections["lake"] = {"type": "files", "url": f"s3://lake/{job.name} in", "endpoint": s3.meta.endpoint_url,
                               **KEYS}
    job.settings.update(source="lake", files="**.csv")
    return lambda name, text: s3.put_object(Bucket="lake", Key=f"{job.name} in/{name}.csv", Body=text.encode())


def test_awkward_names_are_read_corrected_and_archived(job, s3, put):
    for n, name in enumerate(AWKWARD):
        put(name, f"id\n{n}\n")
    job.sync(file_column="file")
    assert job.target.column("SELECT file FROM copy ORDER BY id") == [f"{name}.csv" for name in AWKWARD]
    put("a+b", "id\n99\n")
    assert job.counts() == {"read": 1, "written": 1, "deleted": 1}
    job.sync(archive="done")
    wait_for(lambda: {found["Key"] for found in s3.list_objects_v2(Bucket="lake", Prefix=job.name)["Contents"]}
             == {f"{job.name} in/done/{name}.csv" for name in AWKWARD})


def test_a_listing_of_several_pages_and_an_object_of_several_batches(job, put):
    for n in range(1010):
        put(str(n), f"id,note\n{n},x\n")
    put("large", "id,note\n" + "".join(f'{n},"two\nlines"\n' for n in range(1010, 50000)))
    job.sync(batch_kb=64)
    assert job.target.column("SELECT id FROM copy ORDER BY id") == list(range(50000)) and job.counts() == {}


def test_a_wrong_signature_fails_and_shows_no_secret(job, put):
    put("a", "id\n1\n")
    job.connections["lake"]["secret_key"] = "wrong-CANARY"
    assert "SignatureDoesNotMatch" in (error := job.fails()) and "CANARY" not in error
