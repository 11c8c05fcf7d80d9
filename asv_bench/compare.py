"""Print a table of our time and quality beside those of whichever rivals are installed.

python asv_bench/compare.py                        everything
python asv_bench/compare.py 'Lloyd/*' '*/small'    benchmark/input patterns
"""

import argparse
import fnmatch
import importlib
import inspect
import itertools
import math
import multiprocessing
import pkgutil
import time
from concurrent.futures import ProcessPoolExecutor

import benchmarks
from benchmarks.common import OURS, Comparison
from joblib.externals.loky import get_reusable_executor

SHORT = 0.3  # seconds


def subclasses(base):
    for info in pkgutil.iter_modules(benchmarks.__path__):
        module = importlib.import_module(f"benchmarks.{info.name}")
        for _, kind in inspect.getmembers(module, inspect.isclass):
            own = kind.__module__ == module.__name__ and not inspect.isabstract(kind)
            if own and issubclass(kind, base):
                yield kind


def best_time(call, seconds):
    """(best time of the runs that fit in `seconds`, the last result).

    A short job runs at least twice, since its first run may be spent on getting fresh memory.
    """
    best, began = math.inf, time.perf_counter()
    for n_runs in itertools.count(1):
        result = None  # so that the next run can have its memory
        start = time.perf_counter()
        result = call()
        end = time.perf_counter()
        best = min(best, end - start)
        if end - began >= seconds and (n_runs > 1 or best > SHORT):
            return best, result


def measure(kind, name, library, seconds):
    """(time, quality), or None if it cannot run."""
    benchmark = kind()
    try:
        benchmark.setup(name, library)
    except NotImplementedError:
        return None
    taken, result = best_time(benchmark.call, seconds)
    quality = float(benchmark.quality(benchmark.data, result))
    benchmark.teardown(name, library)
    get_reusable_executor().shutdown(kill_workers=True)  # or a rival's idle workers hold the exit
    return taken, quality


def process_context():
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["pandas", "sklearn.cluster", "sklearn.mixture", "sklearn.datasets"]
    )
    return context


def measure_apart(*arguments):
    """In a process of its own, so that no library's idle threads slow the next."""
    with ProcessPoolExecutor(1, process_context()) as process:
        return process.submit(measure, *arguments).result()


def row(kind, name, seconds):
    results = {library: measure_apart(kind, name, library, seconds) for library in kind.libraries}
    ours, quality = results.pop(OURS) or (math.nan, math.nan)  # it lacks an extra or its data
    cells = [f"{kind.__name__}/{name}", f"{ours:.3g}", "", "", "", f"{quality:.6g}", ""]
    if rivals := {library: result for library, result in results.items() if result}:
        fastest = min(rivals, key=rivals.get)
        theirs, their_quality = rivals[fastest]
        ratio = theirs / ours
        cells[2:5] = fastest, f"{theirs:.3g}", f"{ratio:.{2 if ratio < 0.05 else 1}f}x"
        cells[6] = f"{their_quality:.6g}"
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--seconds", type=float, default=1.0, help="how long to repeat each job")
    args = parser.parse_args()
    print("| job | our seconds | fastest rival | its seconds | ratio | our quality | its quality |")
    print("|---" * 7 + "|")
    for kind in subclasses(Comparison):
        for name in kind.inputs:
            if any(fnmatch.fnmatch(f"{kind.__name__}/{name}", p) for p in args.patterns):
                print(row(kind, name, args.seconds), flush=True)


if __name__ == "__main__":
    main()
