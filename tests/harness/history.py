"""Reading a table that is loaded with mode: history."""

HISTORY = {"mode": "history"}


def versions(job, columns="note", table="copy", key="id"):
    """Each key's versions in order of time, with None wherever the row was deleted. Checks that none overlap."""
    found, ends = {}, {}
    for name, start, end, *values in job.target.run(f"SELECT {key}, _tidemark_valid_from, _tidemark_valid_to, "
                                                    f"{columns} FROM {table} ORDER BY 1, 2"):
        assert end is None or start < end
        if name in ends:
            assert ends[name] <= start
            if ends[name] < start:
                found[name].append(None)
        found.setdefault(name, []).append(values[0] if len(values) == 1 else tuple(values))
        ends[name] = end
    return {name: states + [None] * (ends[name] is not None) for name, states in found.items()}
