"""Timing ours beside its peers, in one run, and printing the ratios."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping

Job = Callable[[], object]


def process(*command: object, **environment: str) -> Job:
    """A job that runs a whole process."""

    def run() -> None:
        words = [str(word) for word in command]
        done = subprocess.run(words, capture_output=True, env={**os.environ, **environment})
        if done.returncode:
            raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr.decode()}")

    return run


def race(jobs: Mapping[str, Job], rounds: int = 3, before: Job | None = None) -> dict[str, float]:
    """Each job's best time in seconds. They take turns, and `before` runs untimed each time."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(rounds):
        for name, job in jobs.items():
            if before:
                before()
            start = time.perf_counter()
            job()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def report(case: str, ours: float, peers: Mapping[str, float], goal: float = 1) -> None:
    """One Markdown table row: ours against the fastest peer."""
    peer = min(peers, key=peers.__getitem__)
    ratio = peers[peer] / ours
    verdict = f"{goal:g}x" + ("" if ratio >= goal else ", missed")
    cells = case, f"{ours:.3g}", peer, f"{peers[peer]:.3g}", f"{ratio:.1f}x", verdict
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(title: str) -> None:
    print(f"\n### {title}\n\n| case | ours (s) | fastest peer | its (s) | ratio | goal |")
    print("|---|---|---|---|---|---|", flush=True)
