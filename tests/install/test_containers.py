"""Both ways to install, each in a clean Debian container."""
import configparser
import re
import subprocess

import pytest

from tests.harness.docker import shell
from tests.harness.site import ROOT
from tests.harness.waiting import wait_for
from tests.install.machine import Machine

SQUARES = "tidemark sql -Atc 'SELECT count(*), sum(square) FROM example'"
COMPLETIONS = {
    "dead-\trep\torders": "dead-letters replay orders",
    "connector --json desc\t": "connector --json describe",
    "checkpoint --limit 3 hi\t": "checkpoint --limit 3 history",
    "checkpoint show hi\t": "checkpoint show hi",
    "sync --allow\t": "sync --allow-shrink",
    "query orders --format ar\t": "query orders --format arrow",
    "query orders --format=js\t": "query orders --format=jsonl",
    "apply -f /etc/debian_v\t": "apply -f /etc/debian_version",
    "apply --file=/etc/debian_v\t": "apply --file=/etc/debian_version",
    "refer\t": "refer",
    "coordinator --own\t": "coordinator --own",
}


@pytest.fixture(scope="module")
def package():
    return ROOT / re.search(r"Built (\S+\.deb)", shell("make", "-s", "deb", cwd=ROOT))[1]


@pytest.fixture(scope="module")
def from_package(package):
    with Machine() as machine:
        machine.put(package, "/tmp/tidemark.deb")
        machine.install("/tmp/tidemark.deb")
        machine.run("useradd --create-home grace")
        yield machine


@pytest.fixture(scope="module")
def from_source(tmp_path_factory):
    with Machine() as machine:
        machine.install("git make sudo")
        machine.run("useradd --create-home ada; useradd --create-home grace;"
                    "echo 'ada ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ada")
        machine.clone(tmp_path_factory.mktemp("origin"), "ada")
        machine.run("cd tidemark; make deps; make -s -j$(nproc); umask 077; sudo make install; rm -rf ~/tidemark",
                    "ada")
        yield machine


@pytest.fixture(scope="module", params=["from_package", "from_source"])
def machine(request):
    return request.getfixturevalue(request.param)


def test_an_ordinary_user_runs_init_and_sync(machine):
    machine.run("tidemark init; tidemark sync", "grace")
    assert machine.run(SQUARES, "grace") == "10|385"


def test_the_man_page_renders_with_every_command_and_option(machine):
    machine.install("man-db")
    assert machine.run("man --warnings=w tidemark >/dev/null", "grace") == ""
    page = machine.run("MANWIDTH=200 man tidemark", "grace")
    sections = dict(re.findall(r"^   tidemark (\S+)(.*?)(?=^ {0,3}\S)", page, re.M | re.S))
    assert list(sections) == re.findall(r"^  (\S+) ", machine.run("tidemark --help"), re.M)
    for command, section in sections.items():
        options = r"^ +(?:-f, )?(--(?!help)[\w-]+(?==|\s))"
        assert re.findall(options, section, re.M) == re.findall(options, machine.run(f"tidemark {command} -h"), re.M)
    assert "--format=table|csv|jsonl|arrow" in sections["query"]


@pytest.mark.parametrize("program", ["bash", "zsh"])
def test_tab_completes_commands_verbs_options_and_values(machine, program):
    machine.install("bash-completion zsh")
    assert machine.complete(program, COMPLETIONS, "grace") == list(COMPLETIONS.values())


def test_lintian_misses_only_a_licence(package):
    said = subprocess.run(["lintian", package], text=True, stdout=subprocess.PIPE).stdout
    assert said.splitlines() == ["E: tidemark: no-copyright-file"]


class Service:
    """A unit's commands, as its user and with its variables. The container has no systemd running to do that."""

    def __init__(self, machine, role):
        unit = configparser.ConfigParser(interpolation=None)
        unit.read_string(machine.run(f"cat /lib/systemd/system/tidemark-{role}.service"))
        self.machine, self.unit = machine, unit["Service"]

    def script(self, key):
        user = self.unit["User"]
        return f"cd /; set -a; . {self.unit['EnvironmentFile']}; echo $$ >/run/{user}.pid; " \
               f"exec setpriv --reuid {user} --regid {user} --init-groups {self.unit[key].replace('$$', '$')}"

    def start(self):
        self.machine.run(self.script("ExecCondition"))
        if folder := self.unit.get("StateDirectory"):
            self.machine.run(f"install -d -o {self.unit['User']} /var/lib/{folder}")
        self.process = subprocess.Popen(self.machine.command(self.script("ExecStart")), stdin=subprocess.DEVNULL)

    def stop(self):
        self.machine.run(f"kill -TERM $(cat /run/{self.unit['User']}.pid)")
        return self.process.wait(timeout=int(self.unit["TimeoutStopSec"].removesuffix("s")))


def test_the_units_are_valid_and_off_and_their_secrets_are_closed(from_package):
    from_package.install("systemd man-db")
    units = "tidemark-coordinator.service tidemark-worker.service"
    assert from_package.run(f"systemd-analyze verify {units}") == ""
    assert from_package.run(f"systemctl is-enabled {units}", status=1).split() == ["disabled"] * 2
    assert from_package.run("stat -c %U:%a /etc/tidemark/*.env").split() == ["root:600"] * 2
    assert re.findall(r"^\w+", from_package.run("cat /etc/tidemark/worker.env"), re.M) == ["TIDEMARK_CLUSTER_KEY"]


def test_the_units_commands_sync_once_they_are_configured_as_the_manual_says(from_package):
    coordinator, worker = Service(from_package, "coordinator"), Service(from_package, "worker")
    assert "TIDEMARK_DATABASE_URL: set it in" in from_package.run(coordinator.script("ExecCondition"), status=2)
    from_package.run("service postgresql start")
    from_package.run(re.search("as root:\n\n```sh\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.S)[1])
    coordinator.start()
    worker.start()
    token = from_package.run("grep ^TIDEMARK_TOKEN= /etc/tidemark/coordinator.env")
    client = f"mkdir -p client; cd client; export TIDEMARK_URL=http://127.0.0.1:7420 {token};"
    wait_for(lambda: "slots" in from_package.run(f"{client} tidemark workers --json || true", "grace"))
    from_package.run(f"{client} tidemark init; tidemark apply; tidemark run example --wait", "grace")
    assert from_package.run(f"set -a; . /etc/tidemark/worker.env; {SQUARES}") == "10|385"
    assert (coordinator.stop(), worker.stop()) == (0, 0)


def test_an_upgrade_keeps_the_secrets_and_a_purge_removes_them(from_package):
    secrets = from_package.run("cat /etc/tidemark/*.env")
    from_package.run("dpkg --install /tmp/tidemark.deb")
    assert from_package.run("cat /etc/tidemark/*.env") == secrets
    assert from_package.run("dpkg --purge tidemark >/dev/null; find /etc /usr /lib/ -name '*tidemark*'") == ""
    from_package.run("dpkg --install /tmp/tidemark.deb")
    assert from_package.run("grep ^TIDEMARK_TOKEN= /etc/tidemark/coordinator.env") not in secrets


def test_make_demo_and_make_test_pass_in_a_fresh_clone(tmp_path):
    with Machine() as machine:
        machine.install("git make")
        machine.clone(tmp_path, "root")
        assert "All match." in machine.run("cd tidemark; make demo")
        assert re.search(r"^\d+ passed", machine.run("cd tidemark; make test", timeout=7200), re.M)
        assert machine.run("cd tidemark; git status --porcelain") == ""
