"""The report, driven in a real browser."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from sample_files import AWKWARD, write_movielens, write_people

from fastcluster_vn.cli import main
from fastcluster_vn.report import content, write_report

FLAGS = "disable-gpu disable-quic no-first-run disable-background-networking disable-sync"


@pytest.fixture(scope="module")
def browser():
    programs = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (program := next(filter(None, programs), None)):
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = [f"--{flag}" for flag in (*FLAGS.split(), "disable-component-update")]
        plain = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        browser = playwright.chromium.launch(executable_path=program, args=flags, env=plain)
        yield browser
        browser.close()


@contextmanager
def opened(browser, path):
    """A page that may log no error, open no dialog and ask for nothing but itself."""
    page, problems, requests = browser.new_page(viewport={"width": 1400, "height": 1100}), [], []
    page.on("console", lambda line: line.type == "error" and problems.append(line.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    page.set_default_timeout(90_000)
    page.goto(path.as_uri())
    page.wait_for_selector("#map .point")
    yield page
    page.close()
    assert problems == []
    assert requests == [path.as_uri()]


def column(page, number, table="#members"):
    return page.locator(f"{table} tbody td:nth-child({number})").all_text_contents()


def test_clicks_and_search(browser, tmp_path):
    table, path = write_people(tmp_path / "people.csv"), tmp_path / "report.html"
    assert main(["cluster", str(table), "-k", "3", "--report", str(path)]) == 0
    with opened(browser, path) as page:
        assert page.locator("#map .point").count() == 120
        assert "Silhouette" in page.inner_text("#facts")
        assert "dropped" in page.inner_text("#preparation")
        cities = set()
        for label in "012":
            page.click(f'#clusters [data-key="{label}"]')
            assert column(page, 2) == [label] * 40
            assert page.inner_text("#about code")
            cities |= set(column(page, 6))
        assert cities == set(AWKWARD)
        assert "<b>age</b>" in page.locator("#members th").all_text_contents()
        assert "<b>age</b>" in page.locator("#profile .ytick").all_text_contents()

        page.fill("#search", "nguoi 117")
        assert column(page, 3) == ["Người 117"]
        page.click("#members [data-row]")
        assert "Row 119" in page.inner_text("#detail") and AWKWARD[0] in page.inner_text("#detail")
        page.fill("#search", "no such row")
        assert column(page, 1) == []

        page.click('#clusters [data-key="all"]')
        page.click("#more")
        assert len(column(page, 1)) == 120 and page.is_hidden("#detail")
        page.locator("#map").scroll_into_view_if_needed()
        dot = max(
            (dot.bounding_box() for dot in page.locator("#map .point").all()[:9]),
            key=lambda b: b["y"],
        )
        page.mouse.move(dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2)
        page.wait_for_selector("#map .hovertext")
        page.mouse.down()
        page.mouse.up()
        page.wait_for_selector("#detail h2")
        assert len(column(page, 1)) == 40


def test_the_movielens_explorer(browser, tmp_path):
    folder, path = write_movielens(tmp_path / "ml"), tmp_path / "report.html"
    assert main(["movielens", str(folder), "--report", str(path)]) == 0
    with opened(browser, path) as page:
        assert column(page, 4, "#timings") == ["30", "50"]
        for k in (30, 50):
            page.click(f"#views >> text={k} clusters")
            assert page.locator("#clusters button").count() == 1 + k
        page.click('#clusters [data-key="7"]')
        assert set(column(page, 2)) == {"7"}
        assert page.locator("#profile .ytick").count() == 18
        page.fill("#search", "user 12")
        page.click("#members [data-row]")
        assert all(
            word in page.inner_text("#detail") for word in ("User 12", "25-34", "programmer")
        )
        lines = (folder / "ratings.dat").read_text().split()
        rated = {
            (f"<i>Film</i> é{m}", r) for u, m, r, _ in (x.split("::") for x in lines) if u == "12"
        }
        assert (
            set(zip(column(page, 1, "#detail"), column(page, 3, "#detail"), strict=True)) == rated
        )


def test_a_large_table_is_sampled_but_every_row_number_is_found(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "MOST_BYTES", 10_000)
    labels = np.r_[np.arange(19_990) % 2, [2] * 5, [-1] * 5]
    X = np.random.default_rng(0).normal(labels[:, None] * [5, 3, 1], 1)
    path = tmp_path / "report.html"
    write_report(path, pd.DataFrame(X, columns=list("abc")), labels, title="</title>$x")
    with opened(browser, path) as page:
        assert page.title() == "</title>$x"
        assert "a sample of" in page.inner_text("#members-note")
        page.click('#clusters [data-key="2"]')
        assert column(page, 1) == [str(row) for row in range(19_991, 19_996)]
        page.fill("#search", "row 7002")
        assert "Row 7002 is in: Cluster 1" in page.inner_text("#members-note")
        page.click('#clusters [data-key="-1"]')
        assert column(page, 2) == ["noise"] * 5


def test_the_demo_writes_one(tmp_path):
    assert main(["demo", "--report", str(tmp_path / "demo.html")]) == 0
    assert "<title>Clusters of wines" in (tmp_path / "demo.html").read_text("utf-8")


def test_wrong_labels_are_refused(tmp_path):
    with pytest.raises(ValueError, match="3 integers"):
        write_report(tmp_path / "report.html", np.eye(3), [0, 1])
    assert os.listdir(tmp_path) == []
