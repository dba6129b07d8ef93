"""A transformer that turns each row into several: one for each letter of a name."""
import json
import sys

for line in sys.stdin:
    name = json.loads(line)["name"]
    print(json.dumps([{"name": name, "position": n, "letter": letter} for n, letter in enumerate(name, 1)]))
