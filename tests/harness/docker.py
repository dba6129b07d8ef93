"""The real Docker engine, and a base image that debootstrap makes, so that no registry is needed."""
import json
import subprocess
import tempfile

BASE = "tidemark-test-base"


def shell(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL,
                          **options).stdout.strip()


def inspect(container):
    return json.loads(shell("docker", "inspect", container))[0]


def make_base():
    if not shell("docker", "images", "--quiet", BASE):
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            shell("sh", "-ec", f"debootstrap --variant=minbase bookworm {folder}/root; rm {folder}/root/var/cache/apt/"
                               f"archives/*.deb; tar -C {folder}/root -c . | docker import - {BASE}")
