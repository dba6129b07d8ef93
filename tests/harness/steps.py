"""The breakpoints along a run, in order."""
WORKER_STEPS = ["settle", "settle.done", "plan", "plan.done", "read", "read.begun", "read.done", "publish",
                "publish.applied", "publish.done", "clean_up"]
COORDINATOR_STEPS = ["leased", "settled", "planned", "collecting", "collected", "merged", "committing", "committed"]
