import csv
import gzip
import os
import re
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from sample_files import AWKWARD, write_people
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.metrics import adjusted_rand_score

import fastcluster_vn
from fastcluster_vn import KMeans, metrics
from fastcluster_vn.cli.methods import METHODS
from fastcluster_vn.data import read_table

GROUPS = np.arange(120) % 3


def rows_of(path, **dialect):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **dialect))


def labels_of(path):
    return [int(row[-1]) for row in rows_of(path)[1:]]


def blobs(count=120):
    return np.random.default_rng(0).normal(np.eye(3)[np.arange(count) % 3] * 20, 1)


def test_defaults_find_and_explain_the_groups(command):
    out = command("cluster people.csv --out out.csv")
    assert command.err == ""
    assert "3 (chosen)" in out and "strong (Hopkins" in out and out.count("Rule:") == 3
    assert re.search(r"name +dropped", out)
    assert all(text in out for text in (*AWKWARD, "<b>age</b>", "[red]city", "=chi tiêu"))
    assert adjusted_rand_score(GROUPS, labels_of("out.csv")) == 1


def test_defaults_are_repeatable_and_the_seed_matters(command):
    np.save("even.npy", np.random.default_rng(0).random((300, 4)))
    first, again, other = (
        command.json(f"cluster even.npy -k 9 {seed}")["clusters"] for seed in ("", "", "--seed 1")
    )
    assert first == again != other
    assert "no distinct clusters" in command("cluster even.npy")


def test_every_estimator_is_a_method():
    exported = (getattr(fastcluster_vn, name) for name in fastcluster_vn.__all__)
    names = {e.__name__ for e in exported if isinstance(e, type) and issubclass(e, BaseEstimator)}
    assert names - {"Prepare"} == {method.estimator for method in METHODS.values()}


@pytest.mark.parametrize("method", METHODS)
def test_each_method_clusters_saves_and_predicts(command, method):
    options = "--min-cluster-size 30" * (method == "optics")  # by default it finds the finest ones
    found = command.json(
        f"cluster people.csv --method {method} {options} --out out.csv --save model"
    )
    assert found["method"] == METHODS[method].estimator
    assert sum(cluster["size"] for cluster in found["clusters"]) + found["n_noise"] == 120
    labels = labels_of("out.csv")
    assert adjusted_rand_score(GROUPS, labels) > 0.6
    predicted = command.json("predict model people.csv")["labels"]
    assert np.mean(np.equal(predicted, labels)) > 0.9


@pytest.mark.parametrize("metric", ["gower", "manhattan", "cosine", "hamming", "minkowski --p 3"])
def test_metrics(command, metric):
    command(f"cluster people.csv -k 3 --metric {metric} --out out.csv --save model")
    assert adjusted_rand_score(GROUPS, labels_of("out.csv")) > 0.7
    assert command.json("predict model people.csv")["labels"] == labels_of("out.csv")


def test_any_parameter_is_an_option(command):
    found = command.json("cluster --max-iter 7 people.csv -k 2 --refine false --init=random")
    given = {"max_iter": 7, "refine": False, "init": "random", "n_clusters": 2}
    assert given.items() <= found["parameters"].items()
    found = command.json("cluster people.csv --method ward --distance-threshold 5 --n-jobs -1")
    assert found["n_clusters"] == 3 and found["chosen"] == {}


def test_arrays_and_no_prepare_keep_their_units(command):
    X = blobs() * [1000, 1, 1]
    np.save("x.npy", X)
    np.savetxt("x.txt", X)
    expected = KMeans(4, random_state=0).fit_predict(X).tolist()
    for options in ("x.npy", "x.txt --no-prepare"):
        command(f"cluster {options} -k 4 --out out.csv")
        assert labels_of("out.csv") == expected
    command("cluster x.txt -k 4 --out out.csv")
    assert adjusted_rand_score(labels_of("out.csv"), expected) < 0.9


def test_a_precomputed_matrix(command):
    distances = cdist(blobs(30), blobs(30))
    np.save("d.npy", distances)
    names = [f"p{at}" for at in range(30)]
    pl.DataFrame(distances, names).insert_column(0, pl.Series("", names)).write_csv("d.csv")
    for name in ("d.npy", "d.csv"):
        command(f"cluster {name} --metric precomputed --out out.csv --report out.html")
        assert adjusted_rand_score(GROUPS[:30], labels_of("out.csv")) == 1


def test_coordinates_give_hot_spots_in_metres(command):
    rng = np.random.default_rng(0)
    spots = rng.normal(np.repeat([[21.03, 105.85], [21.0, 105.8]], 200, axis=0), 0.0005)
    points = np.vstack([spots, rng.uniform([20.9, 105.7], [21.1, 105.9], (40, 2))])
    lines = [f"{at},{lon:.6f},{lat:.6f},{at % 7}" for at, (lat, lon) in enumerate(points)]
    Path("gps.csv").write_text("\n".join(["trip,Lng,Lat,fare", *lines, "440,,,1"]))
    out = command("cluster gps.csv --method dbscan --metric geo --out out.csv --report out.html")
    assert 20 < float(re.search(r"eps +([\d.,]+) metres", out)[1].replace(",", "")) < 1500
    labels = [row[-1] for row in rows_of("out.csv")[1:]]
    assert labels[-1] == "" and "lack a value" in out
    assert labels[:200].count("0") > 190 and labels[200:400].count("1") > 190
    assert labels[400:].count("-1") > 30


def test_columns_and_exclude(command):
    used = command.json("cluster people.csv -k 3 --columns", "<B>AGE</B>,=chi tiêu")["columns"]
    assert [name for name in used if used[name] != "not used"] == ["<b>age</b>", "=chi tiêu"]
    used = command.json("cluster people.csv -k 3 --exclude [red]city")["columns"]
    assert used["[red]city"] == "not used"


TYPED = (
    'id;x;x;note\n007;1,50; 2 ;"a;b"\n008;1,60;NA;+84 90-123\n009;9,00;8;\n'
    '010;9,10;9;"say ""hi"""\n'
)


@pytest.mark.parametrize("typed", [TYPED, TYPED.replace("009;9,00;8;", '009;9,00;8; 5" disk')])
def test_output_keeps_each_cell_as_it_was_typed(command, typed):
    Path("t.csv").write_text(typed)
    command("cluster t.csv -k 2 --out out.csv")
    written = rows_of("out.csv", delimiter=";")
    assert [row[:-1] for row in written] == rows_of("t.csv", delimiter=";")
    assert written[0][-1] == "cluster"
    command("cluster t.csv -k 2 --out out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()) == Path("out.csv").read_bytes()
    command("cluster t.csv -k 2 --out out.parquet")
    assert pl.read_parquet("out.parquet")["id"].to_list() == ["007", "008", "009", "010"]
    again = command.json("cluster out.csv -k 2 --out again.tsv")
    assert again["columns"]["cluster"] == "not used"
    assert rows_of("again.tsv", delimiter="\t")[0][-2:] == ["cluster", "cluster_2"]


def test_text_gains_no_formula_in_csv_and_reads_back_as_it_was(command):
    runs = ["=1+1", "@SUM(A1)", "-2+3+cmd|' /C calc'!A0", " +A1"]
    stays = ["-5", "-1.5e-3", "+84 (90) 123", "--", "a=b", "'quoted'"]
    table = pl.DataFrame({"=x": np.arange(-10, 10) / 4, "note": (runs + stays) * 2})
    table.write_csv("t.csv")
    table.cast({"note": pl.Categorical}).write_parquet("t.parquet")
    for name, mark in (("t.csv", ""), ("t.parquet", "'")):
        command(f"cluster {name} -k 2 --out out.csv --save model")
        header, *rows = rows_of("out.csv")
        assert header == [f"{mark}=x", "note", "cluster"]
        assert [row[1] for row in rows[:10]] == [mark + cell for cell in runs] + stays
    assert read_table("out.csv").drop("cluster").equals(read_table("t.csv"))
    again = list(csv.reader(command("predict model out.csv").splitlines()))
    assert again[1:] == [[*row, row[-1]] for row in rows]


def test_text_stays_text_in_excel(command):
    command("cluster people.csv -k 3 --out out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [sheet.cell(row, 4).value for row in (2, 3, 4)] == list(AWKWARD)
    assert {sheet[cell].data_type for cell in ("C1", "D2", "D3", "E2")} == {"s"}
    assert sheet["E2"].value == "00000" and sheet["C2"].data_type == "n"


def test_a_workbook_keeps_its_own_types(command):
    rows = [("when", "size", "code"), *((datetime(2024, 1, d), d / 3, str(d)) for d in range(1, 9))]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("in.xlsx")
    command("cluster in.xlsx -k 2 --out out.xlsx")
    read, written = (openpyxl.load_workbook(f"{name}.xlsx").active for name in ("in", "out"))
    assert [row[:-1] for row in written.values] == list(read.values)


def test_control_codes_do_not_reach_the_terminal(command):
    Path("t.csv").write_text("a\x1b[2J,b\n" + "1,\x1b[31mx\n9,y\n" * 6)
    out = command("cluster t.csv -k 2")
    assert "\x1b" not in out and r"\x1b[31mx" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv: No such file"),
        ("people.csv --method nope", "--method must be one of"),
        ("people.csv --eps 2", "--eps is not an option"),
        ("people.csv -k 0", "-k"),
        ("people.csv -k 500", "more than the 120 rows"),
        ("people.csv -k 2 --max-iter many", "max_iter"),
        ("people.csv --method dbscan -k 2", "leave out -k"),
        ("people.csv --metric nope", "metric must be"),
        ("people.csv --method gmm --metric cosine", "takes no --metric"),
        ("people.csv --columns nam", "Did you mean 'name'"),
        ("people.csv --columns name --metric cosine", "no column is left"),
        ("people.csv --out people.csv", "overwrite the input"),
        ("people.csv --report ./people.csv", "overwrite the input"),
        ("people.csv --save link.csv", "overwrite the input"),
        ("people.csv --out a.csv --save a.csv", "overwrite the file of --out"),
        ("people.csv --out nowhere/a.csv", "no folder"),
        ("people.csv --out a.xls", "not .xls"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(command, arguments, message):
    os.link("people.csv", "link.csv")
    before = Path("people.csv").read_bytes()
    assert message in command.error(f"cluster {arguments}")
    assert sorted(os.listdir()) == ["link.csv", "people.csv"]
    assert Path("people.csv").read_bytes() == before


def test_predict_reads_new_rows_as_the_fit_did(command):
    rows = [f"{x};{d}/01/2024;{c}" for x, d, c in [("1.000,5", 13, "1"), ("9.000,5", 28, "Bb")]]
    Path("fit.csv").write_text("\n".join(["x;when;kind", *rows * 6]))
    command("cluster fit.csv -k 2 --text kind --save model --out out.csv")
    low, high = (int(row[-1]) for row in rows_of("out.csv", delimiter=";")[1:3])
    Path("new.csv").write_text("KIND;extra;X;When\n1;a;1.100;12/01/2024\n")
    assert command("predict model new.csv").splitlines()[1] == f"1;a;1.100;12/01/2024;{low}"
    Path("new.csv").write_text("kind;x;when\nBB;?;?\n")
    assert command.json("predict model new.csv")["labels"] == [high]
    Path("new.csv").write_text("kind;when\n1;12/01/2024\n")
    assert "no column 'x'" in command.error("predict model new.csv")
    assert "overwrite" in command.error("predict model fit.csv --out model")
    assert "fit.csv" in command.error("predict fit.csv new.csv")


def test_a_saved_model_holds_nothing_of_dropped_columns(command):
    command("cluster people.csv -k 3 --save model")
    assert "Người" not in str(fastcluster_vn.data.saving.read_metadata("model"))
    write_people("new.csv", 30, seed=1)
    pl.read_csv("new.csv").drop("name", "code").write_csv("new.csv")
    assert adjusted_rand_score(GROUPS[:30], command.json("predict model new.csv")["labels"]) == 1


def test_predict_takes_a_model_from_python(command):
    model = KMeans(3, random_state=0).fit(blobs())
    fastcluster_vn.save(model, "model")
    np.savetxt("x.txt", blobs())
    assert command.json("predict model x.txt")["labels"] == model.labels_.tolist()


def test_compare_ranks_by_a_score_in_which_noise_is_zero(command):
    X = np.vstack([blobs(), np.random.default_rng(1).uniform(-40, 60, (20, 3))])
    np.save("x.npy", X)
    found = command.json("compare x.npy -k 3")
    assert set(found["skipped"]) == {"kprototypes"}
    scores = [round(result["score"], 3) for result in found["results"] if result["score"]]
    assert scores == sorted(scores, reverse=True) and len(scores) > 12
    command("cluster x.npy --method hdbscan --out out.csv")
    labels = np.array(labels_of("out.csv"))
    (result,) = (result for result in found["results"] if result["method"] == "hdbscan")
    assert result["noise"] == np.mean(labels < 0) > 0
    expected = np.nan_to_num(metrics.silhouette_samples(X, labels)).mean()
    assert result["score"] == pytest.approx(expected)
    assert re.search(r"kprototypes +0\.\d+ +3 +0%", command("compare people.csv"))


@pytest.mark.parametrize(
    "name", ["adult.data", "bank.csv", "diamonds.csv", "german.data", "penguins.csv"]
)
def test_public_tables(command, data_dir, name):
    found = command.json("cluster -k 3", data_dir / "mixed" / name)
    assert all(cluster["share"] > 0.01 and cluster["traits"] for cluster in found["clusters"])
