"""Time each method in every corner, beside whichever rivals are installed.

python asv_bench/sweep.py                                 everything
python asv_bench/sweep.py 'KMeansSweep/*' '*/100 rows'    sweep/corner patterns

A cell gives our milliseconds, the ratio to the fastest rival, and that rival. A rival is stopped
once it is far behind, and its ratio is then a lower bound.
"""

import argparse
import fnmatch
import os
import statistics
import time
from contextlib import suppress

from benchmarks.common import OURS
from benchmarks.corners import Sweep
from compare import best_time, process_context, subclasses
from joblib.externals.loky.backend.utils import kill_process_tree

FAR_BEHIND = 5  # times our own time
PATIENCE = 0.7  # seconds that a rival always gets
STARTED, TIMED = "started", "timed"


def work(kind, names, library, seconds, pipe):
    """Send (event, corner, call, seconds) as each job starts and ends."""
    if kind.corners()[names[0]].n_threads == 1 and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # pools size themselves by it
    with suppress(ImportError):
        with suppress(NotImplementedError):  # imports and compilation are not the job
            for _, job in kind().jobs("100 rows", library):
                job()
        time.sleep(0.15)  # BLAS's threads spin for a while after it is loaded
        for name in names:
            with suppress(NotImplementedError):
                for call, job in kind().jobs(name, library):
                    pipe.send((STARTED, name, call, 0))
                    pipe.send((TIMED, name, call, best_time(job, seconds)[0]))
    pipe.send(None)
    time.sleep(60)  # until it is killed


def times(kind, names, library, seconds, ours):
    """{(corner, call): (seconds, whether it finished)}, from processes of the library's own."""
    found = {}
    while names:
        context = process_context()
        pipe, far_end = context.Pipe(duplex=False)
        process = context.Process(target=work, args=(kind, names, library, seconds, far_end))
        process.start()
        far_end.close()
        rest = []
        while message := pipe.recv():
            event, name, call, taken = message
            if event == TIMED:
                found[name, call] = taken, True
            elif (name, call) in ours:
                began = time.perf_counter()
                if not pipe.poll(max(PATIENCE, FAR_BEHIND * ours[name, call][0]) + seconds):
                    found[name, call] = time.perf_counter() - began - seconds, False
                    rest = names[names.index(name) + 1 :]
                    break
        kill_process_tree(process)  # with any workers that a rival keeps
        names = rest
    return found


def all_times(kind, names, library, seconds, ours):
    alone = [name for name in names if kind.corners()[name].n_threads == 1]
    others = [name for name in names if name not in alone]
    return times(kind, others, library, seconds, ours) | times(kind, alone, library, seconds, ours)


def sweep(kind, names, seconds):
    """Print the method's table, and return {job: ratio}."""
    ours = all_times(kind, names, OURS, seconds, {})
    rivals = {
        library: all_times(kind, names, library, seconds, ours)
        for library in kind.libraries
        if library != OURS
    }
    ratios = {}
    print(f"\n| {' | '.join((kind.__name__, *kind.calls))} |")
    print("|---" * (len(kind.calls) + 1) + "|")
    for name in names:
        cells = []
        for call in kind.calls:
            job = name, call
            cell = f"{ours[job][0] * 1000:.3g}" if job in ours else ""
            theirs = [(*found[job], rival) for rival, found in rivals.items() if job in found]
            if cell and theirs:
                taken, finished, rival = min(theirs)
                ratio = ratios[f"{call}, {name}"] = taken / ours[job][0]
                cell += f" {'' if finished else '>'}{ratio:.1f}x {rival}"
            cells.append(cell)
        print(f"| {' | '.join((name, *cells))} |", flush=True)
    return ratios


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--seconds", type=float, default=0.05, help="how long to repeat each job")
    args = parser.parse_args()
    summary = []
    for kind in subclasses(Sweep):
        names = [
            name
            for name in kind.corners()
            if any(fnmatch.fnmatch(f"{kind.__name__}/{name}", p) for p in args.patterns)
        ]
        if names and (ratios := sweep(kind, names, args.seconds)):
            worst = min(ratios, key=ratios.get)
            summary.append(
                f"| {kind.__name__.removesuffix('Sweep')} | {len(ratios)} "
                f"| {sum(ratio < 2 for ratio in ratios.values())} "
                f"| {sum(ratio < 1 for ratio in ratios.values())} "
                f"| {statistics.median(ratios.values()):.1f}x | {ratios[worst]:.1f}x | {worst} |"
            )
    print("\n| method | jobs | under 2x | slower | median | worst | where |")
    print("|---" * 7 + "|", *summary, sep="\n")


if __name__ == "__main__":
    main()
