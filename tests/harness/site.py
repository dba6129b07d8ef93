"""One installation of Tidemark: a folder, an environment, and the real processes started in them."""
import decimal
import json
import os
import pathlib
import re
import signal
import subprocess
import urllib.request

from .waiting import free_port, wait_for

ROOT = pathlib.Path(__file__).parents[2]
PROGRAM = ROOT / "build/test/tidemark"
SECRETS = {f"TIDEMARK_{name}": f"{name}-0123456789-CANARY" for name in ("TOKEN", "CLUSTER_KEY", "SECRET_KEY")}
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def process_state(pid):
    """R, S, T for stopped, or None once it has ended."""
    try:
        state = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state in "ZX" else state


def children(pid):
    return [int(child) for child in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def send(pid, number):
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        pass


class Process(subprocess.Popen):
    """A command in the background, whose output goes to a file."""

    def __init__(self, site, args, env):
        self.log = site.folder / f"{args[0]}-{len(site.processes)}.log"
        with self.log.open("w") as output:
            super().__init__([site.program, *args], cwd=site.folder, env=site.environment(env), stdout=output,
                             stderr=output, stdin=subprocess.DEVNULL, start_new_session=True)

    def output(self):
        return self.log.read_text(errors="replace")

    def await_output(self, pattern):
        wait_for(lambda: self.poll() is not None or re.search(pattern, self.output()))
        assert (found := re.search(pattern, self.output())), self.output()
        return found

    def family(self):
        return [self.pid, *children(self.pid)]

    def signal_all(self, number):
        """As if it happened to the machine."""
        for pid in self.family():
            send(pid, number)


class Site:
    def __init__(self, folder, database=None, program=PROGRAM, quiet=False):
        self.quiet = quiet
        self.folder = pathlib.Path(folder)
        self.database = database
        self.program = program
        self.processes = []
        self.breakpoints = self.folder / "breakpoints"
        self.breakpoints.mkdir()
        self.connectors, self.files = self.folder / "connectors", self.folder / "files"
        self.connectors.mkdir()
        self.files.mkdir()
        reports = f"log_path={self.folder}/sanitizer"
        self.env = {"PATH": os.environ["PATH"], "G_SLICE": "always-malloc", "G_DEBUG": "fatal-warnings",
                    "ASAN_OPTIONS": reports, "UBSAN_OPTIONS": reports, "TIDEMARK_BREAKPOINTS": str(self.breakpoints)}
        if database:
            self.env.update(SECRETS, TIDEMARK_DATABASE_URL=database.url)

    def environment(self, changes):
        return {name: value for name, value in {**self.env, **(changes or {})}.items() if value is not None}

    def write(self, config):
        text = config if isinstance(config, str) else json.dumps(config, indent=1)
        (self.folder / "tidemark.yaml").write_text(text)

    def install(self, script, name=None):
        """Puts a program in the workers' connector folder, and returns its name."""
        path = self.connectors / (name or f"program{len(list(self.connectors.iterdir()))}")
        path.write_text(script)
        path.chmod(0o755)
        return path.name

    def run(self, *args, status=0, env=None, stdin="", text=True):
        done = subprocess.run([self.program, *map(str, args)], cwd=self.folder, env=self.environment(env), text=text,
                              capture_output=True, input=stdin if text else b"", timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def start(self, *args, env=None):
        self.processes.append(Process(self, [str(arg) for arg in args], env))
        return self.processes[-1]

    def add_coordinator(self, *flags, listen=None, worker_listen=None, drain="0", env=None):
        coordinator = self.start("coordinator", "--listen", listen or f"127.0.0.1:{free_port()}", "--worker-listen",
                                 worker_listen or f"127.0.0.1:{free_port()}", "--drain", drain, *flags, env=env)
        coordinator.url, coordinator.worker_address = coordinator.await_output(
            r"RPC on (\S+) and workers on ([\d.:]+)").groups()
        return coordinator

    def start_coordinators(self, count=1, *flags, lease="10s", drain="0"):
        """From here on, commands and workers use these."""
        self.coordinators = [self.add_coordinator("--lease", lease, *flags, drain=drain) for _ in range(count)]
        self.env["TIDEMARK_URL"] = ",".join(coordinator.url for coordinator in self.coordinators)
        return self.coordinators

    def restart_coordinator(self, index, *flags, **options):
        """Stops it if it is still there, and starts another on its ports."""
        old = self.coordinators[index]
        old.terminate()
        old.wait(60)
        self.coordinators[index] = self.add_coordinator(*flags, listen=old.url.partition("//")[2],
                                                        worker_listen=old.worker_address, **options)
        return self.coordinators[index]

    def add_worker(self, slots=4, drain="0", env=None):
        addresses = ",".join(coordinator.worker_address for coordinator in self.coordinators)
        return self.start("worker", "--coordinator", addresses, "--slots", slots, "--drain", drain, "--connectors",
                          self.connectors, "--files", self.files, env=env)

    def start_workers(self, count=1, **options):
        workers = [self.add_worker(**options) for _ in range(count)]
        for worker in workers:
            for coordinator in self.coordinators:
                worker.await_output(f"joined coordinator .* at {coordinator.worker_address}")
        return workers

    def post(self, body, token=SECRETS["TIDEMARK_TOKEN"], coordinator=0):
        request = urllib.request.Request(f"{self.coordinators[coordinator].url}/rpc", body,
                                         {"Authorization": f"Bearer {token}"} if token else {})
        with direct.open(request, timeout=60) as response:
            return json.load(response)

    def rpc(self, method, coordinator=0, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        response = self.post(json.dumps(request).encode(), coordinator=coordinator)
        assert "result" in response, response
        return response["result"]

    def open_stream(self, method, **params):
        """The response, to be read by lines."""
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        headers = {"Authorization": f"Bearer {SECRETS['TIDEMARK_TOKEN']}"}
        return direct.open(urllib.request.Request(f"{self.coordinators[0].url}/rpc", body, headers), timeout=60)

    def stream(self, method, **params):
        """Returns the rows, with exact decimals, and the response."""
        with self.open_stream(method, **params) as lines:
            *messages, response = [json.loads(line, parse_float=decimal.Decimal) for line in lines if line.strip()]
        return [message["row"] for message in messages if "row" in message], response

    def await_run(self, run):
        """Waits for a run to end, and returns its row."""
        return wait_for(lambda: self.database.value(
            "SELECT to_json(r) FROM tidemark.run r WHERE id = %s AND finished_at IS NOT NULL", run))

    def arm(self, name):
        """Has the next process that comes to a breakpoint stop there."""
        for hit in self.breakpoints.glob(f"{name}.hit.*"):
            hit.unlink()
        (self.breakpoints / name).touch()

    def await_hit(self, name):
        """Returns the id of the process that has stopped there."""
        pid = int(wait_for(lambda: list(self.breakpoints.glob(f"{name}.hit.*")))[0].suffix[1:])
        wait_for(lambda: process_state(pid) == "T")
        return pid

    def owner_of(self, pid):
        return next(process for process in self.processes if process.poll() is None and pid in process.family())

    def logs(self):
        return "".join(f"--- {process.log.name}\n{process.output()}" for process in self.processes)

    def check_sanitizers(self):
        reports = "".join(path.read_text() for path in self.folder.glob("sanitizer.*"))
        assert not re.search("ERROR|runtime error", reports), reports

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for armed in self.breakpoints.iterdir():
            armed.unlink()
        running = [process for process in self.processes if process.poll() is None]
        for process in running:
            process.signal_all(signal.SIGCONT)
            process.terminate()
        for process in running:
            process.wait(60)
        if not self.quiet:
            print(self.logs())
        self.check_sanitizers()
