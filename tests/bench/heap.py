"""What heap sampling adds to malloc and free, beside jemalloc's own profiler and heaptrack; and what it costs Python.

Every variant is a process that stays up and does one round on request. Rounds are interleaved, and each figure is the
median over rounds, so that all variants meet the same noise.
"""
import os
import statistics
import subprocess
import sys

PAIRS_PROGRAM = sys.argv[1]
ROUNDS = int(os.environ.get("ROUNDS", "31"))
PAIRS = int(os.environ.get("PAIRS", "3000000"))
JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}
PYTHON_WORK = """
import json, sys, time
for _ in sys.stdin:
    start = time.process_time()
    for _ in range(4):
        rows = [{"id": i, "name": f"row {i}", "tags": [str(j) for j in range(i % 8)]} for i in range(5000)]
        index = {row["name"].upper(): tuple(row["tags"]) for row in json.loads(json.dumps(rows))}
    print("took", (time.process_time() - start) * 1000, flush=True)
"""


def start(command, env=None, profd=None):
    process = subprocess.Popen(command, env={**os.environ, **(env or {})}, text=True, stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE)
    one_round(process)
    if profd is not None:
        subprocess.run(["profctl", "attach", *profd, str(process.pid)], check=True, stdout=subprocess.DEVNULL)
    return process


def one_round(process):
    print(file=process.stdin, flush=True)
    return next(float(line.split()[1]) for line in process.stdout if line.startswith("took"))


def race(processes):
    times = {name: [] for name in processes}
    for _ in range(ROUNDS):
        for name, process in processes.items():
            times[name].append(one_round(process))
    for process in processes.values():
        process.communicate()
    return times


def added(times, name, base):
    return statistics.median(a - b for a, b in zip(times[name], times[base]))


def race_pairs(threads):
    command = [PAIRS_PROGRAM, str(threads), str(PAIRS)]
    times = race({
        "jemalloc": start(command, JEMALLOC),
        "jemalloc, prof:true": start(command, {**JEMALLOC, "MALLOC_CONF": "prof:true"}),
        "jemalloc, profd": start(command, JEMALLOC, ["--heap"]),
        "glibc": start(command),
        "glibc, profd": start(command, profd=["--heap"]),
        "glibc, heaptrack": start(["heaptrack", "-o", "heaptrack", *command[:2], str(PAIRS // 50)]),
    })
    peer = added(times, "jemalloc, prof:true", "jemalloc")
    print(f"\n{threads} thread(s){'ns per pair':>24}{'added':>9}{'of what prof:true adds':>25}")
    for name, rounds in times.items():
        extra = added(times, name, name.split(",")[0])
        print(f"{name:<26}{statistics.median(rounds):9.2f}" + (f"{extra:9.2f}{extra / peer:25.2f}" * ("," in name)))


def race_python():
    command, env = [sys.executable, "-c", PYTHON_WORK], {"PYTHONMALLOC": "malloc"}
    times = race({
        "alone": start(command, env),
        "alone, again": start(command, env),
        "profd": start(command, env, []),
        "profd --heap": start(command, env, ["--heap"]),
    })
    print(f"\nPYTHONMALLOC=malloc{'ms per round':>16}{'slower':>9}")
    base = statistics.median(times["alone"])
    for name, rounds in times.items():
        print(f"{name:<26}{statistics.median(rounds):9.2f}{added(times, name, 'alone') / base:9.1%}")


race_pairs(1)
race_pairs(max(2, min(os.cpu_count(), 8)))
race_python()
