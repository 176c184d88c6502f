"""The library's groups of runs over their seeds, with a line style for each."""

import collections
import contextlib
import ctypes
import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from .. import _library
from .._library import FloatArray, call_function, decode_string
from ..archive import Archive, Run
from ..published import Row
from .style import COLOURS, DASHES, MARKERS, LineStyle

Item = TypeVar("Item")
Group = TypeVar("Group", bound=Hashable)


@functools.cache
def _is_rollout_metric(metric: str) -> bool:
    return bool(call_function("is_rollout_metric", metric.encode()))


@dataclasses.dataclass
class Pool:
    """The runs that differ in nothing but their seed, as in one cell of `symsweep table`."""

    archive: Archive
    keys: dict[str, str]  # in the library's order
    rows: list[Row]  # of the summary, by seed
    problem: str = ""  # the system, and the keys that distinguish this dataset from the others in the archive
    label: str = ""  # the model, and the keys that distinguish it from the others on that problem
    style: LineStyle = dataclasses.field(default_factory=LineStyle)
    ranked_ids: list[str] = dataclasses.field(default_factory=list)  # of the finished runs, best first
    rollout_pools: list["Pool"] = dataclasses.field(default_factory=list)  # split by the rollout keys

    def split(self, metric: str) -> list["Pool"]:
        """The pools that `table --metric` makes of these runs. Rollout keys split only a rollout metric."""
        if not self.rollout_pools or not _is_rollout_metric(metric):
            return [self]
        if len(self.rollout_pools) == 1:
            return [dataclasses.replace(self, keys=self.rollout_pools[0].keys, rollout_pools=[])]
        return [dataclasses.replace(pool, style=self.style) for pool in self.rollout_pools]

    def values(self, metric: str) -> FloatArray:
        """The value of `metric` for each run to which it applies; infinite for a diverged run."""
        if len(self.split(metric)) > 1:
            raise ValueError(
                f"the runs of {self.label} on {self.problem} differ in their rollout keys, "
                f"so their {metric} is not comparable; use split({metric!r})"
            )
        values = (row[metric] for row in self.rows if row["status"] != "failed")
        return np.array([value for value in values if not np.isnan(value)], dtype=float)

    def median(self, metric: str = "test_mse") -> float:
        values = self.values(metric)
        return float(call_function("compute_median", values.ctypes.data, values.size))

    def count(self, status: str) -> int:
        return sum(row["status"] == status for row in self.rows)

    def runs(self) -> list[Run]:
        """The finished runs, in the order of `Archive.best`."""
        return [self.archive[run_id] for run_id in self.ranked_ids]

    def typical(self) -> Run:
        """The finished run of median rank."""
        runs = self.runs()
        if not runs:
            raise ValueError(f"no run of {self.label} on {self.problem} finished")
        return runs[(len(runs) - 1) // 2]


@dataclasses.dataclass(frozen=True)
class Choice:
    """The run that `Archive.best` chooses among some pools."""

    pool: Pool
    run: Run
    metric: str  # by which the runs were ranked
    comparison: str  # of a recording's run with the baselines; otherwise empty


def choose_run(pools: Sequence[Pool]) -> Choice | None:
    """Return the choice among `pools`, which share an archive and a problem, or None if no run finished."""
    if not any(pool.ranked_ids for pool in pools):
        return None
    archive, choice = pools[0].archive, _library.Choice()
    pool_by_index = {archive._index_by_id[row["id"]]: pool for pool in pools for row in pool.rows}
    indices = (ctypes.c_size_t * len(pool_by_index))(*sorted(pool_by_index))
    archive._call_function("choose_run", indices, len(indices), None, choice)
    return Choice(
        pool_by_index[choice.run],
        Run(archive, choice.run),
        decode_string(choice.metric),
        decode_string(choice.comparison),
    )


def group_by(items: Iterable[Item], key: Callable[[Item], Group]) -> dict[Group, list[Item]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def split_pools(pools: Iterable[Pool], metric: str) -> list[Pool]:
    return [part for pool in pools for part in pool.split(metric)]


@contextlib.contextmanager
def _manage_groups(pointer: Any) -> Iterator[list[Any]]:
    """Yield the items of the symsweep_groups at `pointer`, and then free it."""
    try:
        yield pointer.contents.items[: pointer.contents.count]
    finally:
        call_function("groups_free", pointer)


def relabel_pools(pools: Sequence[Pool], metric: str, omitted_keys: Iterable[str]) -> list[Pool]:
    """Return copies of `pools`, with problems and labels that distinguish them but omit `omitted_keys`."""
    groups = (_library.Group * len(pools))()
    for group, pool in zip(groups, pools, strict=True):
        group.key_count = len(pool.keys)
        group.key_values = (ctypes.c_char_p * len(pool.keys))(*map(str.encode, pool.keys.values()))
    applicable_keys = ",".join(key for key in omitted_keys if any(pool.keys.get(key) for pool in pools))
    pointer = call_function("relabel_groups", groups, len(pools), metric.encode(), applicable_keys.encode())
    with _manage_groups(pointer) as items:
        return [
            dataclasses.replace(pool, problem=decode_string(item.problem), label=decode_string(item.label))
            for pool, item in zip(pools, items, strict=True)
        ]


def _assign_styles(pools: Sequence[Pool]) -> None:
    """Colour each model, or each family whose depth varies, so that those on one problem differ."""
    problems = group_by(pools, lambda pool: pool.problem).values()
    families_with_varying_depth = {
        family
        for members in problems
        for family, group in group_by(members, lambda pool: pool.keys["family"]).items()
        if len({pool.keys["depth"] for pool in group}) > 1
    }

    def get_colour_key(pool: Pool) -> str:
        return pool.keys["family" if pool.keys["family"] in families_with_varying_depth else "model"]

    # Each problem has the set of the indices in use on it, and the lowest index that is not in that set.
    used_indices: list[set[int]] = [set() for _ in problems]
    min_free_indices = [0] * len(problems)
    problem_indices: dict[str, set[int]] = collections.defaultdict(set)
    for problem_index, members in enumerate(problems):
        for pool in members:
            problem_indices[get_colour_key(pool)].add(problem_index)
    colour_indices: dict[str, int] = {}
    for name, _ in collections.Counter(map(get_colour_key, pools)).most_common():
        colour_indices[name] = next(
            colour_index
            for colour_index in itertools.count(max(min_free_indices[k] for k in problem_indices[name]))
            if not any(colour_index in used_indices[k] for k in problem_indices[name])
        )
        for k in problem_indices[name]:
            used_indices[k].add(colour_indices[name])
            while min_free_indices[k] in used_indices[k]:
                min_free_indices[k] += 1
    for members in problems:
        for group in group_by(
            members, lambda pool: colour_indices[get_colour_key(pool)] % len(COLOURS)
        ).values():
            for variant, pool in enumerate(group):
                cycle, colour_index = divmod(colour_indices[get_colour_key(pool)], len(COLOURS))
                pool.style = LineStyle(
                    COLOURS[colour_index],
                    MARKERS[(colour_index + cycle) % len(MARKERS)],
                    DASHES[variant % len(DASHES)],
                )


def _group_runs(archive: Archive, rows: Sequence[Row], metric: str) -> list[Pool]:
    """Return the groups of symsweep_group_runs. `rows` is the summary of `archive`."""
    with _manage_groups(archive._call_function("group_runs", metric.encode())) as groups:
        names = [decode_string(name) for group in groups[:1] for name in group.key_names[: group.key_count]]
        return [
            Pool(
                archive,
                dict(zip(names, map(decode_string, group.key_values[: group.key_count]), strict=True)),
                [rows[index] for index in group.runs[: group.run_count]],
                decode_string(group.problem),
                decode_string(group.label),
                ranked_ids=[rows[index]["id"] for index in group.ranked_runs[: group.ranked_run_count]],
            )
            for group in groups
        ]


def _restrict_pools(pools: Sequence[Pool], run_ids: set[str]) -> list[Pool]:
    """Remove the runs that are not in `run_ids`, and return the pools that are not empty."""
    for pool in pools:
        pool.rows = [row for row in pool.rows if row["id"] in run_ids]
        pool.ranked_ids = [run_id for run_id in pool.ranked_ids if run_id in run_ids]
        pool.rollout_pools = _restrict_pools(pool.rollout_pools, run_ids)
    return [pool for pool in pools if pool.rows]


def read_pools(archive: Archive, *filters: str, **keys: Any) -> list[Pool]:
    """The pools of the runs that match, as in `Archive.runs`. Their styles depend on the whole archive."""
    rows: list[Any] = archive.summary().to_dict("records")
    pools = _group_runs(archive, rows, "test_mse")
    _assign_styles(pools)
    pool_by_run_id = {row["id"]: pool for pool in pools for row in pool.rows}
    for rollout_pool in _group_runs(archive, rows, "rollout_rmse"):
        pool_by_run_id[rollout_pool.rows[0]["id"]].rollout_pools.append(rollout_pool)
    if not filters and not keys:
        return pools
    return _restrict_pools(pools, {run.id for run in archive.runs(*filters, **keys)})
