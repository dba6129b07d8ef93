"""A clean Debian container, and what a user does in one."""
import re
import subprocess

from tests.harness.docker import BASE, make_base, shell
from tests.harness.site import ROOT


class Machine:
    def __init__(self):
        make_base()
        self.id = shell("docker", "run", "--detach", "--init", "--shm-size=1g", BASE, "sleep", "infinity")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        shell("docker", "rm", "--force", "--volumes", self.id)

    def command(self, script, user="root"):
        """Runs in the user's home, with the environment of a login."""
        return ["docker", "exec", "--interactive", self.id, "runuser", "--login", user, "--shell", "/bin/bash",
                "--command", f"set -eo pipefail; export DEBIAN_FRONTEND=noninteractive; {script}"]

    def run(self, script, user="root", keys="", status=0, timeout=1200):
        """Returns all that it printed."""
        done = subprocess.run(self.command(script, user), input=keys, text=True, timeout=timeout,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert done.returncode == status, f"{script}\n{done.stdout[-20000:]}"
        return done.stdout.strip()

    def put(self, path, destination):
        shell("docker", "cp", str(path), f"{self.id}:{destination}")

    def install(self, packages):
        self.run(f"apt-get update -qq; apt-get install -y -qq --no-install-recommends {packages}")

    def clone(self, folder, user):
        """Clones this repository's HEAD into ~/tidemark by URL, by way of `folder` on the host."""
        shell("git", "init", "--quiet", "--bare", "--initial-branch=main", str(folder))
        shell("git", "-C", str(folder), "fetch", "--quiet", "--update-shallow", str(ROOT), "HEAD:refs/heads/main")
        self.put(folder, "/srv/tidemark.git")
        self.run(f"chown -R {user} /srv/tidemark.git")
        self.run("git clone --quiet file:///srv/tidemark.git", user)

    def complete(self, program, lines, user):
        """Types each line, tabs and all, after `tidemark` in a terminal. Returns what the shell made of them."""
        start, setup = {"bash": ("bash --norc -i", ". /usr/share/bash-completion/bash_completion"),
                        "zsh": ("zsh -f -i", "autoload compinit; compinit -D")}[program]
        keys = [setup, 'tidemark() { echo "<<$*>>"; }', *(f"tidemark {line}" for line in lines), "exit\n"]
        screen = self.run(f"TERM=xterm script --quiet --command '{start}' /dev/null", user, "\n".join(keys), timeout=60)
        return re.findall(r"<<([^$]*?)>>", screen)
