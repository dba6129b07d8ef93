"""What needs no container: the files that `make install` writes, and the units and manifests beside the program."""
import re
import shlex
import subprocess

import pytest
import yaml

from tests.harness.docker import shell
from tests.harness.site import ROOT

PROGRAM = ROOT / "build/tidemark"
MANIFESTS = ROOT / "deploy/kubernetes"
OBJECTS = {(found["kind"], found["metadata"]["name"]): found["spec"]
           for name in yaml.safe_load((MANIFESTS / "kustomization.yaml").read_text())["resources"]
           for found in yaml.safe_load_all((MANIFESTS / name).read_text())}
WORKLOADS = {"coordinator": OBJECTS["StatefulSet", "tidemark-coordinator"],
             "worker": OBJECTS["Deployment", "tidemark-worker"]}
each_role = pytest.mark.parametrize("role", WORKLOADS)


def accepts(folder, command, *options):
    """An argument too many is refused only once every option has passed, and before anything starts."""
    said = subprocess.run([PROGRAM, command, *options, "surplus"], cwd=folder, text=True, capture_output=True,
                          timeout=10)
    return said.stderr.startswith(f"tidemark: usage: tidemark {command} ")


def drain_seconds(role):
    return int(re.search(r"--drain.*Default: (\d+)s", shell(PROGRAM, role, "--help"))[1])


def container(role):
    return WORKLOADS[role]["template"]["spec"]["containers"][0]


def test_install_stages_under_destdir_and_uninstall_leaves_no_file(tmp_path):
    def make(target):
        shell("make", "-s", "-o", "build/tidemark", target, f"DESTDIR={tmp_path}/a b", "PREFIX=/opt/t", cwd=ROOT,
              umask=0o077)
        return sorted(shell("find", tmp_path / "a b/opt/t", "-type", "f", "-printf", "%P %m\n").splitlines())

    openmp, = (ROOT / "build/lib/tidemark/carquet.libs").iterdir()
    assert make("install") == [
        "bin/tidemark 755", "include/tidemark/connector.h 644", f"lib/tidemark/carquet.libs/{openmp.name} 644",
        "lib/tidemark/carquet/LICENSE 644", "lib/tidemark/carquet/libcarquet.so 644",
        "lib/tidemark/librdkafka/LICENSE 644", "lib/tidemark/librdkafka/librdkafka.so 644",
        "share/bash-completion/completions/tidemark 644",
        "share/man/man1/tidemark.1 644", "share/pkgconfig/tidemark.pc 644", "share/zsh/site-functions/_tidemark 644"]
    assert (tmp_path / "a b/opt/t/share/pkgconfig/tidemark.pc").read_text().startswith("prefix=/opt/t\n")
    assert make("uninstall") == make("uninstall") == []


@pytest.mark.parametrize("words", [["wroker"], ["worker", "--slot=4"], ["worker", "--slots=many"]])
def test_the_check_of_options_can_fail(tmp_path, words):
    assert not accepts(tmp_path, *words)


@each_role
def test_a_unit_and_its_suggested_options_are_accepted_and_outwait_a_drain(tmp_path, role):
    unit = (ROOT / f"deploy/systemd/tidemark-{role}.service").read_text()
    suggested = re.search(rf"{role}.env <<END.*?#OPTIONS=(.*?)\n", (ROOT / "deploy/debian/postinst").read_text(), re.S)
    words = shlex.split(re.search("^ExecStart=/usr/bin/tidemark (.*)", unit, re.M)[1].replace("$OPTIONS", suggested[1]))
    assert words[0] == role and accepts(tmp_path, *words)
    assert int(re.search(r"^TimeoutStopSec=(\d+)s", unit, re.M)[1]) > drain_seconds(role)


@each_role
def test_a_pod_is_accepted_outwaits_a_drain_and_reads_the_secret_that_the_manual_makes(tmp_path, role):
    assert container(role)["args"][0] == role and accepts(tmp_path, *container(role)["args"])
    pod = WORKLOADS[role]["template"]["spec"]
    assert pod["terminationGracePeriodSeconds"] > drain_seconds(role)
    assert f"--uid {pod['securityContext']['runAsUser']} --user-group tidemark" in \
        (ROOT / "deploy/Dockerfile").read_text()
    made = re.findall(r"^(\w+)=", shell(PROGRAM, "keygen"), re.M) + \
        re.findall(r"^echo (\w+)=.* >>tidemark.env", (ROOT / "docs/install.md").read_text(), re.M)
    for variable in container(role)["env"]:
        assert f"`{variable['name']}`" in (ROOT / "docs/settings.md").read_text()
        assert "value" in variable or variable["valueFrom"]["secretKeyRef"]["key"] in made


def test_the_workers_name_every_coordinator_by_its_lasting_address():
    coordinators = WORKLOADS["coordinator"]
    service = OBJECTS["Service", coordinators["serviceName"]]
    port = service["ports"][0]["port"]
    assert service["clusterIP"] == "None" and service["selector"] == coordinators["template"]["metadata"]["labels"]
    assert f"--worker-listen=0.0.0.0:{port}" in container("coordinator")["args"]
    addresses = [f"tidemark-coordinator-{n}.{coordinators['serviceName']}:{port}"
                 for n in range(coordinators["replicas"])]
    assert f"--coordinator={','.join(addresses)}" in container("worker")["args"]
