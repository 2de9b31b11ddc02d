"""A survey's stored form: a folder with `survey.sqlite` and `clips/`.

The database holds the design, the invitations and the answers, so that it alone gives the results.
It uses a rollback journal, not a write-ahead log: a copy of the one file has every answer.
"""

import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from intraop.datamodel.errors import InputError

DATABASE = "survey.sqlite"
CLIPS = "clips"
FORMAT = 1
QUESTIONS = ("accuracy", "stability", "zoom")
SIDES = ("left", "right")
MAX_INVITATIONS = 10_000
_APPLICATION_ID = int.from_bytes(b"iopS")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE pairs (
    version INTEGER NOT NULL,
    position INTEGER NOT NULL,
    comparison TEXT NOT NULL,
    video INTEGER NOT NULL,
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    distance_px REAL NOT NULL,
    candidate_side TEXT NOT NULL CHECK (candidate_side IN ('left', 'right')),
    left_clip TEXT NOT NULL,
    right_clip TEXT NOT NULL,
    PRIMARY KEY (version, position)
);
CREATE TABLE respondents (
    respondent INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,
    version INTEGER,
    experience_years INTEGER,
    title TEXT
);
CREATE TABLE answers (
    respondent INTEGER NOT NULL REFERENCES respondents,
    position INTEGER NOT NULL,
    question TEXT NOT NULL,
    side TEXT NOT NULL CHECK (side IN ('left', 'right')),
    PRIMARY KEY (respondent, position, question)
);
"""
_PROGRESS = """
SELECT respondent, token, version, experience_years, title,
    (SELECT count(DISTINCT position) FROM answers a WHERE a.respondent = r.respondent) AS answered,
    (SELECT count(*) FROM pairs p WHERE p.version = r.version) AS pairs
FROM respondents r
"""


@dataclass(frozen=True)
class Respondent:
    number: int
    version: int | None
    """None until they register."""
    answered: int
    pairs: int


class Survey:
    """A built survey, from its folder or its database. Threads and processes may share it."""

    def __init__(self, path: Path | str) -> None:
        path = Path(path).absolute()
        self.database = path / DATABASE if path.is_dir() else path
        unknown = "this is not a survey. Name a folder that `intraop survey build` made."
        if not self.database.is_file():
            raise InputError(unknown, path)
        with self._open() as database:
            (kind,) = database.execute("PRAGMA application_id").fetchone()
            (version,) = database.execute("PRAGMA user_version").fetchone()
        if kind != _APPLICATION_ID:
            raise InputError(unknown, path)
        if version > FORMAT:
            raise InputError("the survey was built by a later release. Update intraop.", path)

    @classmethod
    def create(cls, folder: Path, pairs: pd.DataFrame) -> "Survey":
        """A new database in `folder`, which only its owner can read."""
        (folder / DATABASE).touch(mode=0o600, exist_ok=False)
        with closing(sqlite3.connect(folder / DATABASE)) as database:
            database.executescript(_SCHEMA)
            pairs.to_sql("pairs", database, if_exists="append", index=False)
        return cls(folder)

    def invite(self, count: int) -> list[str]:
        """New invitations' tokens, each of 192 random bits."""
        if not 0 <= count <= MAX_INVITATIONS:
            raise InputError(f"{count} invitations were asked for. Ask for 0 to {MAX_INVITATIONS}.")
        tokens = [secrets.token_hex(24) for _ in range(count)]
        with self._open() as database:
            database.executemany("INSERT INTO respondents (token) VALUES (?)", zip(tokens))
        return tokens

    def respondent(self, token: str) -> Respondent | None:
        with self._open() as database:
            row = database.execute(f"{_PROGRESS} WHERE token = ?", [token]).fetchone()
        return row and Respondent(row[0], row[2], *row[5:])

    def register(self, respondent: Respondent, experience_years: int, title: str) -> None:
        """Give them the version that the fewest have. A second registration changes nothing."""
        with self._open() as database:
            database.execute(
                """UPDATE respondents SET experience_years = ?, title = ?, version = (
                    SELECT version FROM pairs p GROUP BY version ORDER BY
                    (SELECT count(*) FROM respondents r WHERE r.version = p.version), random()
                ) WHERE respondent = ? AND version IS NULL""",
                [experience_years, title, respondent.number],
            )

    def answer(self, respondent: Respondent, position: int, sides: Mapping[str, str]) -> bool:
        """Store one pair's answers, on the disk before this returns.

        The first answers stand. Returns whether the stored ones are these.
        """
        key = (respondent.number, position)
        with self._open() as database:
            rows = [(*key, question, sides[question]) for question in QUESTIONS]
            database.executemany(
                "INSERT INTO answers VALUES (?,?,?,?) ON CONFLICT DO NOTHING", rows
            )
            query = "SELECT question, side FROM answers WHERE respondent = ? AND position = ?"
            return dict(database.execute(query, key)) == sides

    def clip(self, respondent: Respondent, position: int, side: str) -> Path:
        with self._open() as database:
            names = database.execute(
                "SELECT left_clip, right_clip FROM pairs WHERE version = ? AND position = ?",
                [respondent.version, position],
            ).fetchone()
        return self._clip_path(names[SIDES.index(side)])

    def check_clips(self) -> None:
        for name in self.pairs()[["left_clip", "right_clip"]].to_numpy().ravel():
            if not (path := self._clip_path(name)).is_file():
                raise InputError("this clip is missing. Copy the whole survey folder.", path)

    def pairs(self) -> pd.DataFrame:
        """The design, with the key to the blinding."""
        return self._table("SELECT * FROM pairs ORDER BY version, position")

    def respondents(self) -> pd.DataFrame:
        """Everyone invited, with their secret token, and how many of their pairs are answered."""
        return self._table(f"{_PROGRESS} ORDER BY respondent")

    def votes(self) -> pd.DataFrame:
        """One row per answer. `preferred` is 1 for the comparison's first method."""
        return self._table(
            """SELECT respondent, comparison, question, side = candidate_side AS preferred,
                version, position, side, video, start_s, experience_years, title
            FROM answers JOIN respondents USING (respondent) JOIN pairs USING (version, position)
            ORDER BY comparison, question, respondent, position"""
        )

    def _clip_path(self, name: str) -> Path:
        return self.database.parent / CLIPS / Path(name).name

    def _table(self, query: str) -> pd.DataFrame:
        with self._open() as database:
            rows = database.execute(query)
            return pd.DataFrame(rows.fetchall(), columns=[name for name, *_ in rows.description])

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """A connection whose changes are committed together, and flushed, on leaving."""
        address = f"{self.database.as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, timeout=60, uri=True)) as database, database:
                database.execute("PRAGMA synchronous = EXTRA")
                yield database
        except sqlite3.Error as error:
            raise InputError(
                f"the survey's database cannot be used ({error}). Check that it was copied whole, "
                "its permissions and the free disk space.",
                self.database,
            ) from error
