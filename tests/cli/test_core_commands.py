"""What works with the core dependencies alone: --help, demo and movielens."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from sample_files import write_movielens

from fastcluster_vn import KMeans
from fastcluster_vn.data import genre_profiles, read_movielens

EXTRAS = "pandas polars pyarrow matplotlib plotly clevercsv chardet python_calamine xlsxwriter"
EXTRAS += " webencodings"
WITHOUT = """
import sys

class Absent:
    def find_spec(self, name, *rest):
        if name in sys.argv[1].split():
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
from fastcluster_vn.cli import main
print("statuses", [main(line.split()) for line in sys.argv[2:]])
"""


def without(libraries, *lines):
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT, libraries, *lines], capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr


def test_help_imports_no_heavy_library():
    out, _ = without(f"numpy scipy sklearn joblib {EXTRAS}", "--help", "cluster --help")
    assert "movielens" in out and "--exclude" in out and "statuses [0, 0]" in out


def test_without_the_extras_the_core_works_and_the_rest_names_them(command):
    write_movielens("ml")
    lines = "demo", "movielens ml -k 3 --user 5", "cluster people.csv", "demo --report r.html"
    out, err = without(EXTRAS, *lines)
    assert "statuses [0, 0, 1, 1]" in out
    assert "3 (chosen)" in out and "Time to fit" in out
    assert float(re.search(r"Rand index of (\d\.\d+)", out)[1]) > 0.85
    tables, report = err.splitlines()
    assert '".[tables]"' in tables and '".[report]"' in report


def test_it_runs_as_a_module():
    done = subprocess.run([sys.executable, "-m", "fastcluster_vn.cli", "nope"], capture_output=True)
    assert done.returncode == 2 and done.stderr.startswith(b"error: No such command")


def test_movielens_tabulates_each_data_set_by_k(command):
    write_movielens("small", 60)
    profiles = genre_profiles(read_movielens(write_movielens("large")))
    out = command("movielens small large -k 3 -k 5")
    rows = re.findall(r"(small|large) +\d+ +[\d,]+ +(\d+) +[\d.]+ m?s +(\d+) +([\d.]+)", out)
    assert [row[:2] for row in rows] == [(n, k) for n in ("small", "large") for k in "35"]
    model = KMeans(3, random_state=0).fit(profiles)
    assert int(rows[2][2]) == model.n_iter_
    assert float(rows[2][3]) == pytest.approx(model.inertia_ / 90, abs=1e-4)
    assert len(re.findall(r"\d +30 +[A-Z][\w-]+ 4\.\d", out)) >= 3


def test_movielens_shows_a_user(command):
    out = command("movielens -k 3 --user 12", write_movielens("ml"))
    assert "user 12, female, 25-34, programmer" in out and "of 30 users" in out
    assert "25 ratings" in out and out.count("<i>Film</i> é") == 25
    assert "no user 500" in command.error("movielens ml -k 3 --user 500")


def test_movielens_errors(command):
    write_movielens("ml")
    assert "more than the 90 users" in command.error("movielens ml -k 91")
    assert "overwrite" in command.error("movielens ml --report ml/users.dat")
    Path("ml/ratings.dat").write_text("1::1::5::0\n1::2\n")
    assert "ratings.dat, line 2" in command.error("movielens ml")
    assert "absent" in command.error("movielens absent")


def test_modules_that_were_put_off_still_work():
    code = """
import sys
from fastcluster_vn.cli.imports import import_sklearn
import_sklearn()
assert "pandas" not in sys.modules
from sklearn.preprocessing import RobustScaler
assert abs(RobustScaler(unit_variance=True).fit([[0], [1], [2]]).scale_[0] - 1 / 1.349) < 1e-3
import pandas, scipy.stats.mstats
assert scipy.stats.__file__
"""
    subprocess.run([sys.executable, "-c", code], check=True)
