"""symsweep-report: one HTML page about an archive, and each of its figures as PDF and PNG."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from .._library import SymsweepError
from ..archive import Archive
from ..figures import read_pools
from .chart_selection import limit_panel_count, select_charts
from .charts import save_charts
from .page import format_page

DEFAULT_MAX_PANELS = 48  # A panel takes about 0.2 CPU seconds.
MAX_PROCESS_COUNT = 8  # A login node has many cores, but also many users.


def write_report(
    archive: Archive,
    output_directory: Path,
    filters: Sequence[str] = (),
    max_panels: float = DEFAULT_MAX_PANELS,
    process_count: int = 1,
) -> Path:
    """Write index.html and figures/ into `output_directory`, and return the page's path."""
    pools = read_pools(archive, *filters)
    stopped_ids = [run.id for run in archive.runs("status=stopped", *filters)]
    if filters and not pools and not stopped_ids:
        raise SymsweepError(f"no run matches {' '.join(filters)}")
    charts = select_charts(pools)
    selected_charts = limit_panel_count(charts, max_panels)
    save_charts(selected_charts, output_directory / "figures", process_count)
    path = output_directory / "index.html"
    path.write_text(
        format_page(
            archive,
            pools,
            stopped_ids,
            selected_charts,
            len(charts) - len(selected_charts),
            output_directory,
        ),
        encoding="utf-8",
    )
    return path


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="symsweep-report",
        description="Write an HTML page about an archive, and each figure as PDF and PNG.",
        epilog="example: symsweep-report lattice.h5 system=nls:6 -o report",
    )
    parser.add_argument("archive", metavar="ARCHIVE")
    parser.add_argument(
        "filters", metavar="KEY=VALUE", nargs="*", default=[], help="only the runs that match"
    )
    parser.add_argument("-o", "--output", metavar="DIRECTORY", type=Path, required=True)
    parser.add_argument(
        "--all",
        action="store_true",
        help=f"draw every figure, not only the first {DEFAULT_MAX_PANELS} panels",
    )
    options = parser.parse_intermixed_args(arguments)
    try:
        with Archive(options.archive) as archive:
            print(
                write_report(
                    archive,
                    options.output,
                    options.filters,
                    float("inf") if options.all else DEFAULT_MAX_PANELS,
                    min(len(os.sched_getaffinity(0)), MAX_PROCESS_COUNT),
                )
            )
    except (SymsweepError, OSError) as error:
        print(f"symsweep-report: {error}", file=sys.stderr)
        return 2 if isinstance(error, SymsweepError) else 1
    return 0
