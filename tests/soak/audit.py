"""What must hold of the log and of the daemon's memory, however the campaign went."""

import contextlib
import sqlite3
import statistics
from collections import Counter
from pathlib import Path
from typing import Any

from agents import CACHE_MB
from tuners import Search

MOST_MB_BEYOND_CACHE = 64
MOST_GROWTH_MB = 4
# As saboteur.cc picks them.
SPOILED = "program_hash LIKE '0%'"


class Ledger:
    """Remembers every trial that it has seen in the log."""

    def __init__(self, log: Path) -> None:
        self.log = log
        self.seen: set[tuple[Any, ...]] = set()

    def ask(self, query: str, *values: str) -> list[tuple[Any, ...]]:
        # Not kept open, so that it is the tuners who recover the log after a kill.
        uri = f"file:{self.log}?mode=rw"
        with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=60)) as database:
            return database.execute(query, values).fetchall()

    def check_nothing_lost(self, search: Search) -> None:
        trials = set(self.ask("SELECT id, config, outcome FROM trial_outcomes"))
        # A device's error is tried again, and the rest are for good.
        lost = {trial for trial in self.seen - trials if trial[2] != "device_error"}
        assert not lost, f"trials have gone from the log or changed: {lost}"
        self.seen = trials
        logged = len(self.ask("SELECT 1 FROM trials WHERE workload = ?", search.workload))
        assert logged >= search.shown, f"{search} has only {logged} trials in the log"

    def check_whole(self, searches: list[Search]) -> Counter[str]:
        """Returns the trials by outcome."""
        assert self.ask("PRAGMA integrity_check") == [("ok",)], "the log is damaged"
        counts = self.ask(
            "SELECT workload, count(*), count(DISTINCT config) FROM trials GROUP BY 1"
        )
        wanted = [(search.workload, search.trials, search.trials) for search in searches]
        assert counts == sorted(wanted), f"trials are lost or doubled: {set(counts) ^ set(wanted)}"
        duels = self.ask("SELECT count(*) FROM comparisons WHERE NOT is_final")
        timed = self.ask(
            "SELECT count(*) FROM trial_outcomes WHERE outcome='ok' AND twin_id ISNULL"
        )
        assert duels == timed, f"there are {duels} duels for {timed} timed trials"
        unfinished = self.ask("SELECT workload FROM best_configs WHERE NOT is_final")
        assert not unfinished, f"these have no finals: {unfinished}"

        spoiled = self.ask(f"SELECT program_hash FROM measurements WHERE {SPOILED}")
        assert not spoiled, f"wrong kernels have times: {spoiled}"
        blamed = self.ask(
            "SELECT outcome, detail FROM trials WHERE outcome NOT IN ('ok', 'device_error')"
            " AND detail NOT LIKE '%is unwritten%'"
        )
        assert not blamed, f"configs are blamed for the campaign's faults: {blamed}"
        outcomes = Counter(outcome for (outcome,) in self.ask("SELECT outcome FROM trials"))
        assert outcomes["wrong_result"] > 0, "no kernel was spoiled, so the check proves nothing"
        return outcomes


def check_memory(readings: list[float], peak: float, is_long: bool) -> str:
    """Takes megabytes. A short campaign ends before the daemon's use has settled."""
    quarter = len(readings) // 4
    early = statistics.median(readings[quarter : 2 * quarter])
    late = statistics.median(readings[-quarter:])
    summary = (
        f"{early:.1f} MB in the second quarter, {late:.1f} in the last and {peak:.1f} at most, "
        f"with a cache of {CACHE_MB}"
    )
    if is_long:
        assert peak < CACHE_MB + MOST_MB_BEYOND_CACHE, f"the daemon is too large: {summary}"
        assert late - early < MOST_GROWTH_MB, f"the daemon grows: {summary}"
    return summary
