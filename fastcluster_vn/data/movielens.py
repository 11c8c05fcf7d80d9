"""The MovieLens ratings that GroupLens publishes, and each user's taste by genre."""

import csv
import os
import re
import unicodedata
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from operator import methodcaller
from pathlib import Path
from typing import Any, NoReturn, TextIO

import numpy as np
from scipy import sparse as sp

GENRES = (
    *("Action", "Adventure", "Animation", "Children", "Comedy", "Crime", "Documentary", "Drama"),
    *("Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller"),
    *("War", "Western"),
)
_GENRE_COLUMNS = {name.lower(): column for column, name in enumerate(GENRES)} | {"children's": 3}
_NOT_GENRES = {"unknown", "imax", "(no genres listed)", ""}
_AGE_STARTS = (0, 18, 25, 35, 45, 50, 56)
_AGE_BANDS = ("Under 18", "18-24", "25-34", "35-44", "45-49", "50-55", "56+")
_GENDERS = {"F": "female", "M": "male"}
_OCCUPATIONS = (
    *("other", "academic/educator", "artist", "clerical/admin", "college/grad student"),
    *("customer service", "doctor/health care", "executive/managerial", "farmer", "homemaker"),
    *("K-12 student", "lawyer", "programmer", "retired", "sales/marketing", "scientist"),
    *("self-employed", "technician/engineer", "tradesman/craftsman", "unemployed", "writer"),
)


@dataclass(frozen=True, eq=False, repr=False)
class MovieLens:
    """One edition of MovieLens. Users and films are in the order of their ids.

    Attributes
    ----------
    name : str
        The name of its folder.
    user_ids, movie_ids : ndarray of int
        The ids of the users who rated something, and of all films.
    titles : list of str
    genres : ndarray of bool, shape (n_movies, 18)
        Its columns are `GENRES`.
    users, movies, ratings : ndarray of shape (n_ratings,)
        For each rating, its position in `user_ids`, its position in `movie_ids`, and the stars.
    gender, age, occupation : list of str, or None
        In words, for each user; None if the edition does not describe its users.
    """

    name: str
    user_ids: np.ndarray
    movie_ids: np.ndarray
    titles: list[str]
    genres: np.ndarray
    users: np.ndarray
    movies: np.ndarray
    ratings: np.ndarray
    gender: list[str] | None = None
    age: list[str] | None = None
    occupation: list[str] | None = None

    def __repr__(self) -> str:
        return (
            f"<MovieLens {self.name}: {len(self.ratings):,} ratings of {len(self.movie_ids):,} "
            f"films by {len(self.user_ids):,} users>"
        )


def read_movielens(folder: str | os.PathLike[str]) -> MovieLens:
    """Read an unpacked MovieLens download.

    Parameters
    ----------
    folder : path
        It holds ``u.data`` and ``u.item`` (100K), ``ratings.dat`` and ``movies.dat`` (1M), or
        ``ratings.csv`` and ``movies.csv``. ``u.user`` or ``users.dat`` is read if it is there.

    Returns
    -------
    MovieLens

    Raises
    ------
    FileNotFoundError, ValueError
        With the name of the file that is missing, or the file and line that is malformed.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as name:
    ...     _ = pathlib.Path(name, "movies.dat").write_text("1::A::Action\\n2::B::Action|War\\n")
    ...     _ = pathlib.Path(name, "ratings.dat").write_text("7::1::5::0\\n7::2::2::0\\n")
    ...     data = read_movielens(name)
    >>> data.user_ids.tolist(), float(genre_profiles(data)[0, GENRES.index("Action")])
    ([7], 3.5)
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder. Name an unpacked MovieLens download.")
    paths = {path.name.lower(): path for path in folder.iterdir()}

    def file(name: str, separator: str) -> _File:
        if name not in paths:
            raise FileNotFoundError(f"{folder / name} is missing.")
        return _File(paths[name], separator)

    people: tuple[_File, Callable[..., Any]] | None = None
    if "u.data" in paths or "u.item" in paths:
        ratings, movies = file("u.data", "\t"), file("u.item", "|").by_id(_flagged_movie, 24)
        if "u.user" in paths:
            people = file("u.user", "|"), _person_100k
    elif "ratings.dat" in paths or "movies.dat" in paths:
        ratings, movies = file("ratings.dat", "::"), file("movies.dat", "::").by_id(_movie, 3)
        if "users.dat" in paths:
            people = file("users.dat", "::"), _person_1m
    elif "ratings.csv" in paths or "movies.csv" in paths:
        ratings = file("ratings.csv", ",").with_header("userId", "movieId", "rating")
        movies = file("movies.csv", ",").with_header("movieId", "title", "genres").by_id(_movie, 3)
    else:
        raise FileNotFoundError(f"{folder} holds none of u.data, ratings.dat and ratings.csv.")

    movie_ids = np.array(sorted(movies))
    titles, genres = zip(*(movies[movie] for movie in movie_ids.tolist()), strict=True)
    rated = _read_ratings(ratings, movie_ids)
    user_ids, users = np.unique(rated["user"], return_inverse=True)
    details: Any = ()
    if people is not None:
        described = people[0].by_id(people[1], 5)
        if absent := set(user_ids.tolist()) - set(described):
            raise ValueError(f"{people[0].path} has no line for user {min(absent)}.")
        details = map(list, zip(*(described[user] for user in user_ids.tolist()), strict=True))
    return MovieLens(
        folder.resolve().name,
        user_ids,
        movie_ids,
        list(titles),
        np.array(genres),
        users,
        np.searchsorted(movie_ids, rated["movie"]),
        rated["stars"].copy(),
        *details,
    )


def genre_profiles(data: MovieLens) -> np.ndarray:
    """Each user's mean rating of the films in each genre, or 0 where they rated none.

    Parameters
    ----------
    data : MovieLens
        From `read_movielens`, which has an example.

    Returns
    -------
    ndarray of shape (n_users, 18)
        Rows follow ``data.user_ids`` and columns follow `GENRES`. Time is linear in the ratings.
    """
    shape, genres = (len(data.user_ids), len(data.movie_ids)), data.genres.astype(np.float64)
    sums, counts = (
        sp.coo_array((values, (data.users, data.movies)), shape) @ genres
        for values in (data.ratings, np.ones(len(data.ratings)))
    )
    return sums.reshape(shape[0], -1) / np.maximum(counts, 1)


class _File:
    """A delimited file whose errors name the line."""

    def __init__(self, path: Path, separator: str) -> None:
        self.path, self.separator = path, separator
        self.quoted = separator == ","
        self.encoding = "utf-8-sig" if self.quoted else "latin-1"
        self.header_line = 0
        self.columns: list[int] | None = None  # where the header has the fields that we want
        self.width = 0

    def fail(self, line: int, problem: str) -> NoReturn:
        raise ValueError(f"{self.path}, line {line}: {problem}.") from None

    def fail_width(self, line: int, expected: int, found: int) -> NoReturn:
        self.fail(line, f"expected {expected} fields separated by {self.separator!r}, not {found}")

    def open(self) -> TextIO:
        return open(self.path, encoding=self.encoding)

    def lines(self) -> Iterator[tuple[int, list[str]]]:
        """The number and fields of each line below the header that is not empty."""
        with self.open() as file:
            reader = csv.reader(file, delimiter=self.separator[0], skipinitialspace=True)
            rows = reader if self.quoted else (line.split(self.separator) for line in file)
            try:
                for count, row in enumerate(rows, 1):
                    line = reader.line_num or count
                    fields = [field.strip() for field in row]
                    if any(fields) and line > self.header_line:
                        yield line, fields
            except UnicodeDecodeError:
                raise ValueError(f"{self.path} is not UTF-8 text. Save it as that.") from None
            except csv.Error as error:
                self.fail(reader.line_num, str(error))

    def with_header(self, *names: str) -> "_File":
        """Find the line that names the columns, and so the separator and their order."""
        for self.separator in ",;\t":
            for line, fields in islice(self.lines(), 20):
                found = [re.sub("[ _]", "", field.lower()) for field in fields]
                if all(name.lower() in found for name in names):
                    self.header_line, self.width = line, len(found)
                    self.columns = [found.index(name.lower()) for name in names]
                    return self
        self.fail(1, f"expected a header with {', '.join(names)}")

    def records(self, parse: Callable[..., Any], *widths: int) -> Iterator[tuple[int, Any]]:
        """Each line's number, and what `parse` makes of its fields."""
        widths = (self.width,) if self.columns else widths
        line = 0
        for line, fields in self.lines():
            while len(fields) > widths[-1] and not fields[-1]:
                fields.pop()
            if len(fields) not in widths:
                self.fail_width(line, widths[-1], len(fields))
            yield line, self.parsed(line, parse, fields)
        if not line:
            raise ValueError(f"{self.path} has no rows.")

    def parsed(self, line: int, parse: Callable[..., Any], fields: list[str]) -> Any:
        try:
            return parse(*([fields[at] for at in self.columns] if self.columns else fields))
        except ValueError as error:
            self.fail(line, str(error))

    def by_id(self, parse: Callable[..., Any], width: int) -> dict[int, Any]:
        found = {}
        for line, (key, record) in self.records(
            lambda key, *rest: (_whole(key, "an id"), parse(*rest)), width
        ):
            if key in found:
                self.fail(line, f"id {key} is used twice")
            found[key] = record
        return found


def _read_ratings(file: _File, movie_ids: np.ndarray) -> np.ndarray:
    known = set(movie_ids.tolist())

    def check(user: str, movie: str, stars: str, timestamp: str = "") -> None:
        for text, what in ((user, "a user's id"), (movie, "a film's id")):
            if not re.fullmatch("[0-9]{1,18}", text):
                raise ValueError(f"{text!r} is not {what}")
        if int(movie) not in known:
            raise ValueError(f"film {movie} is not in the list of films")
        _stars(stars)

    next(file.records(check, 3, 4))
    width = len(next(file.lines())[1])
    step = len(file.separator)  # "::" reads as ":" with empty fields between
    places = [step * at for at in file.columns or range(3)]
    named = dict(zip(places, [("user", "i8"), ("movie", "i8"), ("stars", "f8")], strict=True))
    has_text = methodcaller("strip", f'{file.separator}" \t\n')
    try:
        # Older NumPy only warns of an id like 1.5.
        with file.open() as lines, warnings.catch_warnings(action="error"):
            rated = np.loadtxt(
                filter(has_text, islice(lines, file.header_line, None)),
                [named.get(at, (f"unused{at}", "U1")) for at in range(step * (width - 1) + 1)],
                comments=None,
                delimiter=file.separator[0],
                converters={places[2]: cache(_stars)},
                ndmin=1,
                encoding=None,
                quotechar='"',
            )
        if rated["user"].min() >= 0 and np.isin(rated["movie"], movie_ids).all():
            return rated
        problem = "an id is not valid"
    except (ValueError, Warning) as error:
        problem = str(error)
    for line, fields in file.lines():  # NumPy never sees empty lines, so it cannot name the line
        if len(fields) != width:
            file.fail_width(line, width, len(fields))
        file.parsed(line, check, fields)
    raise ValueError(f"{file.path}: {problem}.")


def _whole(text: str, what: str, below: int = 2**53) -> int:
    number = _number(text, what)
    if not (number.is_integer() and 0 <= number < below):
        raise ValueError(f"{text!r} is not {what}")
    return int(number)


def _number(text: str, what: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not {what}") from None


def _stars(text: str) -> float:
    stars = _number(text.replace(",", "."), "a rating")  # no rating has thousands
    if not 0.5 <= stars <= 5:
        raise ValueError(f"{stars:g} is not a rating from 0.5 to 5")
    return stars


def _movie(title: str, genres: str) -> tuple[str, list[bool]]:
    flags = [False] * len(GENRES)
    for genre in genres.split("|"):
        if (key := genre.strip().lower()) in _GENRE_COLUMNS:
            flags[_GENRE_COLUMNS[key]] = True
        elif key not in _NOT_GENRES:
            raise ValueError(f"{genre!r} is not a MovieLens genre")
    return " ".join(unicodedata.normalize("NFC", title).split()), flags


def _flagged_movie(title: str, *rest: str) -> tuple[str, list[bool]]:
    return title, [bool(_whole(flag, "0 or 1", below=2)) for flag in rest[-len(GENRES) :]]


def _person_100k(age: str, gender: str, occupation: str, zip_code: str) -> tuple[str, str, str]:
    if gender.upper() not in _GENDERS:
        raise ValueError(f"{gender!r} is not a gender, F or M")
    band = _AGE_BANDS[bisect_right(_AGE_STARTS, _whole(age, "an age")) - 1]
    return _GENDERS[gender.upper()], band, occupation.lower()


def _person_1m(gender: str, age: str, occupation: str, zip_code: str) -> tuple[str, ...]:
    code = _whole(occupation, "an occupation's code", below=len(_OCCUPATIONS))
    return *_person_100k(age, gender, "", zip_code)[:2], _OCCUPATIONS[code]
