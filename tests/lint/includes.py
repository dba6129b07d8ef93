"""Checks which folder may include which, and that no modules include each other in a circle.

A module is a .c file with its header. Run this from the root of the repository.
"""
import collections
import pathlib
import re
import sys

COMMON = ["common"]
BELOW_CONNECTORS = [*COMMON, "worker/db", "worker/host", "worker/interface", "worker/format", "worker/query",
                    "worker/http"]
BELOW_LOAD = [*COMMON, "worker/db", "worker/host", "worker/interface", "worker/format"]


def layers(parent, names, below):
    """Each of these folders may include those before it, and the parent's own files may include them all."""
    rules = {f"{parent}/{name}": below + [f"{parent}/{lower}" for lower in names[:index]]
             for index, name in enumerate(names)}
    return {**rules, parent: below + [parent]}


# What a folder may include besides its own headers. A file follows the rule of the deepest folder that holds it.
ALLOWED = {
    "common/base": [],
    "common/db": ["common/base"],
    "common/config": ["common/base", "common/db/sql.h"],
    "common/protocol": ["common/base", "common/config"],
    **layers("coordinator", ["store", "http", "console", "dispatch", "run", "background", "methods"], COMMON),
    "worker/db": COMMON,
    "worker/host": COMMON,
    "worker/interface": [*COMMON, "worker/db"],
    "worker/format": [*COMMON, "worker/interface"],
    "worker/query": [*COMMON, "worker/interface"],
    "worker/http": [*COMMON, "worker/interface", "worker/format"],
    "worker/connectors": BELOW_CONNECTORS,
    **{folder.as_posix(): BELOW_CONNECTORS for folder in pathlib.Path("worker/connectors").glob("*/")
       if folder.is_dir()},
    "worker/connectors/external": [*BELOW_CONNECTORS, "worker/connectors/registry.h"],
    **layers("worker/load",
             ["core", "staging", "table", "transform", "child", "alter", "apply", "mirror", "history", "write_back",
              "verify"],
             BELOW_LOAD),
    "worker/task": [*BELOW_CONNECTORS, "worker/connectors", "worker/load"],
    "worker/runtime": [*COMMON, "worker/db", "worker/task", "worker/connectors/registry.h",
                       "worker/connectors/external/catalog.h", "worker/connectors/external/kept_process.h"],
    "cli": [*COMMON, "coordinator", "worker"],
}

# The steps of a run and its retries are one state machine, and call each other.
STATE_MACHINE = {f"coordinator/run/{name}" for name in ("run", "run_internal", "steps", "retry")}


def is_within(path, folder):
    return path == folder or path.startswith(folder + "/")


def list_includes():
    """Yields (file, header) for each include of one of our own headers. Generated ones are left out."""
    for top in "cli", "common", "coordinator", "worker":
        for file in sorted(pathlib.Path(top).rglob("*.[ch]")):
            for header in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
                if pathlib.Path(header).exists():
                    yield file.as_posix(), header


def find_forbidden(includes):
    for file, header in includes:
        folder = max((folder for folder in ALLOWED if is_within(file, folder)), key=len, default=None)
        if folder is None:
            yield f"{file} is in a folder that has no rule in {__file__}"
        elif not any(is_within(header, allowed) for allowed in [folder, *ALLOWED[folder]]):
            yield f"{file} may not include {header}"


def find_circles(includes):
    uses = collections.defaultdict(set)
    for file, header in includes:
        user, used = file[:-2], header[:-2]
        if user != used and not {user, used} <= STATE_MACHINE:
            uses[user].add(used)

    finished = set()

    def visit(module, path):
        if module in path:
            yield "a circle of includes: " + " -> ".join([*path[path.index(module):], module])
        elif module not in finished:
            for used in sorted(uses[module]):
                yield from visit(used, [*path, module])
            finished.add(module)

    for module in sorted(uses):
        yield from visit(module, [])


def main():
    includes = list(list_includes())
    faults = [*find_forbidden(includes), *find_circles(includes)]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
