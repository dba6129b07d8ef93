"""Secrets stay secret, and only those who hold them get in."""
import hashlib
import json
import pathlib
import socket
import subprocess
import urllib.error
import urllib.parse

import pytest
import zmq
from zmq.utils import z85

from tests.harness.api import reply
from tests.harness.postgres import BIN
from tests.harness.relay import Relay
from tests.harness.site import SECRETS, direct
from tests.harness.waiting import wait_for


def everything_visible(site):
    """Logs, tables, replies and arguments. Every secret of these scenarios has CANARY in it."""
    dump = subprocess.run([f"{BIN}/pg_dump", site.database.url], capture_output=True, text=True, check=True).stdout
    arguments = [pathlib.Path(f"/proc/{pid}/cmdline").read_text() for process in site.processes
                 for pid in process.family()]
    replies = [site.run(*command).stdout for command in (["status"], ["runs", "--json"])]
    return "".join([site.logs(), dump, *arguments, *replies])


def assert_no_secret(text):
    assert "CANARY" not in text and b"CANARY".hex() not in text


@pytest.fixture
def loud(own_job, site):
    site.env["TIDEMARK_LOG"] = "debug"
    site.start_coordinators()
    site.start_workers()
    return own_job


def test_an_api_that_echoes_its_credentials_does_not_leak_them(loud, site):
    site.env["ACCOUNT"] = "CANARY from/env"
    loud.connections["api"].update(url=loud.api.url + "?sig=CANARY%2Burl",
                                   auth={"bearer": "CANARY/bearer", "header": {"X-Id": "Key CANARY-header"}})
    request = {"query": {"api_key": "CANARY+a/b", "account": "${env.ACCOUNT}"}}
    for echo in (lambda r: r.target, lambda r: urllib.parse.unquote(r.target), lambda r: r.headers["X-Id"].split()[1],
                 lambda r: json.dumps(r.headers["Authorization"]).replace("/", "\\/"),
                 lambda r: "." * 145 + r.headers["Authorization"]):
        loud.api.serve(lambda r: reply(echo(r).encode(), 400))
        message = loud.fails(source="api", request=request)
        assert "It began: " in message and "***" in message.partition("It began")[2]
        assert_no_secret(message)
    assert loud.api.requests[0].query == {"sig": "CANARY+url", "api_key": "CANARY+a/b", "account": "CANARY from/env"}
    assert_no_secret(str(site.run("check", "api", status=1)))
    assert_no_secret(everything_visible(site))


def test_a_token_in_a_path_appears_nowhere_however_it_is_encoded(loud, site):
    def echo(request):
        plain = urllib.parse.unquote(request.path)
        twice = urllib.parse.quote(urllib.parse.quote(plain, safe=""), safe="")
        return reply(f"{plain.partition(':')[2]} {twice}".encode(), 404)

    loud.api.serve(echo)
    token = "123456:CANARY-x7Qp2Lw9Zk4"
    for url, path in (f"/bot{token}", "/getUpdates"), ("", f"/bot{token}/getUpdates"), \
                     ("/bot123456%3a%43ANARY%2Dx7Qp2Lw9Zk4/", "getUpdates"):
        loud.connections["api"]["url"] = loud.api.url + url
        message = loud.fails("--reload", loud.name, source="api", request={"path": path})
        assert f"GET {loud.api.url}/***/getUpdates: HTTP 404" in message and "x7Qp2" not in message
    assert "x7Qp2" not in str(site.run("check", "api", status=1)) + everything_visible(site)


def test_the_path_of_a_webhook_is_secret_by_itself(job):
    job.api.serve(reply(b"Cannot POST /hooks/CANARY", 400))
    job.write(source="api", request={"path": "/items"}, webhook=job.api.url + "/hooks/CANARY")
    assert job.site.run("check", job.name, status=1).stderr.endswith("It began: Cannot POST ***\n")


def test_a_refusal_that_is_cut_short_shows_no_part_of_a_secret(job):
    job.connections["api"]["auth"] = {"bearer": "CANARY-and-the-rest"}
    job.api.serve(lambda request: reply(b"." * 490 + b"CANARY-and-the-rest", 422))
    job.sync(query="SELECT 1 AS id", target="api", staging="warehouse", max_rejected=1,
             into={"request": {"path": "/items"}})
    assert job.target.value("SELECT reason FROM tidemark_load.dead_letter").endswith("...***")


def test_a_position_that_was_stored_with_a_token_in_clear_is_used_and_then_encrypted(job):
    base = job.connections["api"]["url"] = job.api.url + "/CANARY-x7Qp2Lw9Zk4"
    job.api.serve({"items": [{"id": 1}], "link": base + "/changes?after=1"})
    job.sync(source="api", request={"path": "/changes"}, records="body.items", resume={"url": "body.link"}, key="id")
    assert_no_secret(str(job.checkpoint()))

    job.site.database.run("UPDATE tidemark.checkpoint SET value = value || jsonb_build_object('resume', %s) "
                          "WHERE collection = %s", base + "/changes?after=2", job.name)
    job.api.serve({"items": []})
    run = job.sync()["run"]
    assert job.api.requests[-1].query == {"after": "2"}
    spec = job.site.database.value("SELECT spec FROM tidemark.batch WHERE run_id = %s", run)
    assert list(spec["resume"]) == list(job.checkpoint()["resume"]) == ["sealed"]


def test_a_password_in_a_connection_string_appears_nowhere(loud, site):
    good = loud.source.url
    loud.sync(query="SELECT 1 AS id")
    loud.connections["db"]["url"] = good.replace("app-password-CANARY", "CANARY%402")
    assert 'password authentication failed for user "app"' in (message := loud.fails())
    loud.connections["db"]["url"] = good.replace("app-password-CANARY", "p@CANARY3")
    assert_no_secret(message + loud.fails(status=2) + everything_visible(site))


def test_stored_credentials_are_useless_under_another_key(own_job, site):
    own_job.sync(query="SELECT 1 AS id")
    site.env["TIDEMARK_SECRET_KEY"] = "another-key-0123456789"
    assert "stored under another TIDEMARK_SECRET_KEY" in site.run("run", own_job.name, status=2).stderr
    own_job.sync()


def test_rpc_needs_the_token_and_health_does_not(cluster):
    for token in None, "wrong", SECRETS["TIDEMARK_TOKEN"][:-1]:
        with pytest.raises(urllib.error.HTTPError, match="401"):
            cluster.post(b"{}", token)
    assert json.load(direct.open(cluster.coordinators[0].url + "/healthz")) == {"ok": True}
    assert "refused the token" in cluster.run("status", env={"TIDEMARK_TOKEN": "wrong"}, status=1).stderr


def test_rpc_stays_on_loopback_unless_the_network_is_said_to_be_private(site):
    assert "add --private-network" in site.run("coordinator", "--listen", "0.0.0.0:0", status=2).stderr


def key_pair(purpose, cluster_key):
    secret = z85.encode(hashlib.blake2b(f"tidemark {purpose}\n{cluster_key}".encode(), digest_size=32).digest())
    return zmq.curve_public(secret), secret


def pose_as_worker(context, coordinator, name, cluster_key):
    """Knows the coordinator's public key, which is all that CURVE alone would ask for."""
    link = context.socket(zmq.DEALER)
    link.linger = 0
    link.curve_serverkey = key_pair("coordinator", SECRETS["TIDEMARK_CLUSTER_KEY"])[0]
    link.curve_publickey, link.curve_secretkey = key_pair("worker", cluster_key)
    link.connect(f"tcp://{coordinator.worker_address}")
    link.send_json({"type": "heartbeat", "protocol": 2, "worker": name})
    return link


def test_only_a_worker_with_the_cluster_key_is_admitted(site):
    coordinator, = site.start_coordinators()
    with zmq.Context() as context:
        with pose_as_worker(context, coordinator, "stranger", "a guess"):
            coordinator.await_output("refused a worker with an unknown key")
        with pose_as_worker(context, coordinator, "member", SECRETS["TIDEMARK_CLUSTER_KEY"]) as member:
            assert member.poll(30000) and member.recv_json()["type"] == "heartbeat"
            for junk in b"", b"[1]", b'{"type": "report", "protocol": 2}', b'{"type": "heartbeat", "protocol": 99}':
                member.send(junk)
            coordinator.await_output("speaks protocol 99; this process speaks 2")
    assert "stranger" not in coordinator.output()


def test_the_worker_link_carries_nothing_readable(own_job, site):
    coordinator, = site.start_coordinators()
    with Relay(coordinator.worker_address.split(":")[1], records=True) as relay:
        site.start("worker", "--coordinator", f"127.0.0.1:{relay.port}")
        own_job.sync(query="SELECT 1 AS id")
    assert len(relay.seen) > 3000
    assert b"CANARY" not in relay.seen and b"heartbeat" not in relay.seen


def test_a_worker_with_the_wrong_key_is_told_so(own_job, site):
    coordinator, = site.start_coordinators()
    site.start_workers()
    site.add_worker(env={"TIDEMARK_CLUSTER_KEY": "another-key-0123456789"}).await_output("refused this worker")
    coordinator.await_output("has another TIDEMARK_CLUSTER_KEY")
    own_job.sync(query="SELECT 1 AS id")
    assert len(site.json("workers")) == 1


def test_a_worker_is_told_of_another_protocol_and_an_oversized_message_harms_nobody(own_job, site):
    coordinator, = site.start_coordinators()
    site.start_workers()
    with zmq.Context() as context, pose_as_worker(context, coordinator, "new", SECRETS["TIDEMARK_CLUSTER_KEY"]) as peer:
        peer.send_json({"type": "heartbeat", "protocol": 3})
        assert wait_for(lambda: peer.poll(100) and peer.recv_json() == {"type": "refusal", "protocol": 2})
        with peer.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
            peer.send(b" " * (17 << 20))
            assert monitor.poll(30000)
            peer.disable_monitor()
    assert own_job.counts(query="SELECT 1 AS id")["written"] == 1


def is_closed(client, trickle):
    try:
        client.send(trickle)
        return client.recv(4096, socket.MSG_DONTWAIT) == b""
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


def test_stalled_clients_are_hung_up_on_while_runs_go_on(own_job, site):
    coordinator, = site.start_coordinators()
    site.start_workers()
    rpc = coordinator.url.partition("//")[2].split(":")
    clients = [(socket.create_connection(rpc), b"") for _ in range(600)]
    clients.append((socket.create_connection(coordinator.worker_address.split(":")), b""))
    clients.append((socket.create_connection(rpc), b"x"))
    clients[-1][0].send(b"POST /rpc HTTP/1.1\r\nX-Slow: ")
    assert own_job.counts(query="SELECT 1 AS id")["written"] == 1
    for client, trickle in reversed(clients):
        with client:
            wait_for(lambda: is_closed(client, trickle), timeout=20)


def test_rpc_over_tls_needs_a_certificate_that_the_client_trusts(own_job, site):
    subprocess.run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
                   "-keyout key.pem -out cert.pem".split(), cwd=site.folder, check=True, capture_output=True)
    coordinator, = site.start_coordinators(1, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
    site.start_workers()
    assert "Set TIDEMARK_CA_FILE" in site.run("status", status=1).stderr
    site.run("status", env={"TIDEMARK_URL": coordinator.url.replace("https", "http")}, status=1)
    site.env["TIDEMARK_CA_FILE"] = "cert.pem"
    assert own_job.counts(query="SELECT 1 AS id")["written"] == 1
    assert "a matching pair" in site.run("coordinator", "--listen", "127.0.0.1:0", "--worker-listen", "127.0.0.1:0",
                                         "--tls-cert", "key.pem", "--tls-key", "key.pem", status=2).stderr


def test_all_three_secrets_rotate_with_no_run_failing(own_job, site):
    site.start_coordinators(2)
    worker, = site.start_workers()
    own_job.sync(query="SELECT 1 AS id")
    for stage in "{old},{new}", "{new},{old}", "{new}":
        if stage == "{new}":
            site.run("rekey")
        site.env.update({name: stage.format(old=old, new=old[::-1]) for name, old in SECRETS.items()})
        for index in 0, 1:
            site.restart_coordinator(index)
            site.run("run", own_job.name, "--wait")
        worker.terminate()
        worker, = site.start_workers()
    assert {change["change"] for change in site.json("apply")} == {"unchanged"}
    assert "refused the token" in site.run("status", env=SECRETS, status=1).stderr
    site.add_worker(env=SECRETS).await_output("refused this worker")
