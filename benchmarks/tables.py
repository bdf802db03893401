"""Speed and memory of `regretd replay` on a table of 10 experts: plain, with --bandit, and with the report.

Times are of the whole command. "Per CPU-second" leaves out start-up, taken from a 100-row run.
"""

import argparse
import os
import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

EXPERTS = 10
WARM_UP_ROWS = 100


def write_table(path: Path, rows: int, keys: int) -> None:
    """Row by row, since a child's peak memory starts from its parent's."""
    draw = random.Random(0).random
    with path.open("w") as file:
        print("region", *(f"model_{expert}" for expert in range(EXPERTS)), sep=",", file=file)
        for row in range(rows):
            losses = ",".join(f"{draw() * (0.9 + expert / 100):.6f}" for expert in range(EXPERTS))
            file.write(f"r{row % keys},{losses}\n")


def replay(table: Path, flags: list[str]) -> tuple[float, float, float]:
    """Return the seconds taken, the CPU-seconds and the peak memory in MB."""
    command = [sys.executable, "-m", "regretd", "replay", str(table), "--key-column", "region", *flags]
    discard_output = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ, file_actions=discard_output), 0)
    if status:
        sys.exit("The replay failed.")
    return (
        time.perf_counter() - start,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--keys", type=int, default=1)
    arguments = parser.parse_args()

    print(f"{'output':<10}{'rows':>11}{'seconds':>9}{'rows/s':>10}{'per CPU-second':>16}{'peak MB':>9}{'page kB':>9}")
    with TemporaryDirectory() as folder:
        tables = {rows: Path(folder, f"{rows}.csv") for rows in [WARM_UP_ROWS, *arguments.rows]}
        for rows, table in tables.items():
            write_table(table, rows, arguments.keys)
        page = Path(folder, "report.html")
        for output, flags in [("decisions", []), ("bandit", ["--bandit"]), ("report", ["--report", str(page)])]:
            start_up = min(replay(tables[WARM_UP_ROWS], flags)[1] for _ in range(2))  # the first may compile kernels
            for rows in arguments.rows:
                seconds, cpu_seconds, peak_mb = replay(tables[rows], flags)
                speeds = f"{rows / seconds:>10,.0f}{rows / (cpu_seconds - start_up):>16,.0f}"
                page_kb = f"{page.stat().st_size / 1e3:.0f}" if output == "report" else "-"
                print(f"{output:<10}{rows:>11,}{seconds:>9.2f}{speeds}{peak_mb:>9.0f}{page_kb:>9}", flush=True)


if __name__ == "__main__":
    main()
