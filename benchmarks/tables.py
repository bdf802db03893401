"""Speed and memory of `regretd replay` on tables of 10 experts.

Times are of the whole command. "Per CPU-second" leaves out start-up, taken from a 100-row run.
"""

import argparse
import os
import random
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

EXPERTS = 10
WARM_UP_ROWS = 100
SHUFFLE = 7_368_787  # A prime, so that its multiples visit each row once

TIMED = ["--made-column", "made", "--known-column", "known"]
LONG = ["--model-column", "model", "--value-column", "forecast", "--outcome-column", "y", *TIMED]
LOG = ["--choice-column", "model", "--probability-column", "chance", "--value-column", "loss"]
REPORT = ["--report", "report.html"]
draw = random.Random(0).random


def hour(number: int) -> datetime:
    return datetime(2000, 1, 1) + timedelta(hours=number)


def losses() -> str:
    return ",".join(f"{draw() * (0.9 + expert / 100):.6f}" for expert in range(EXPERTS))


def long_row(row: int, rows: int, keys: int) -> str:
    round_, expert = divmod(row * SHUFFLE % rows, EXPERTS)
    step, outcome = round_ // keys, round_ % 97
    return f"r{round_ % keys},{hour(step)},{hour(step + 4)},model_{expert},{outcome + draw():.4f},{outcome}"


NAMES = ",".join(f"model_{expert}" for expert in range(EXPERTS))
TABLES = {  # Each one's header, and its row of a number, given the counts of rows and keys
    "wide": (f"region,{NAMES}", lambda row, _, keys: f"r{row % keys},{losses()}"),
    "dated": (f"region,date,{NAMES}", lambda row, _, keys: f"r{row % keys},{hour(row // keys)},{losses()}"),
    "timed": (
        f"region,made,known,{NAMES}",
        lambda row, _, keys: f"r{row % keys},{hour(row // keys)},{hour(row // keys + 4)},{losses()}",
    ),
    "long": ("region,made,known,model,forecast,y", long_row),
    "log": (
        "region,model,chance,loss",
        lambda row, _, keys: f"r{row % keys},model_{int(draw() * EXPERTS)},{1 / EXPERTS},{draw():.4f}",
    ),
}
RUNS = {
    "decisions": ("wide", []),
    "dated": ("dated", ["--id-column", "date"]),
    "bandit": ("wide", ["--bandit"]),
    "report": ("wide", REPORT),
    "timed": ("timed", TIMED),
    "long": ("long", LONG),
    "log": ("log", LOG + REPORT),
}


def write_table(kind: str, rows: int, keys: int) -> Path:
    """Row by row, since a child's peak memory starts from its parent's."""
    path, (header, row_of) = Path(f"{kind}-{rows}.csv"), TABLES[kind]
    if not path.exists():
        with path.open("w") as file:
            print(header, file=file)
            file.writelines(row_of(row, rows, keys) + "\n" for row in range(rows))
    return path


def replay(table: Path, flags: list[str]) -> tuple[float, float, float]:
    """Return the seconds taken, the CPU-seconds and the peak memory in MiB."""
    command = [sys.executable, "-m", "regretd", "replay", str(table), "--key-column", "region", *flags]
    outputs = [
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_OPEN, 2, "errors", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600),
    ]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ, file_actions=outputs), 0)
    if status:
        sys.exit(f"The replay failed. {Path('errors').read_text()[-2000:]}")
    return (
        time.perf_counter() - start,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=[*RUNS])
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--keys", type=int, default=1)
    arguments = parser.parse_args()

    print(f"{'run':<10}{'rows':>11}{'seconds':>9}{'rows/s':>10}{'per CPU-second':>16}{'peak MiB':>10}")
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        for run in arguments.runs:
            kind, flags = RUNS[run]
            small = write_table(kind, WARM_UP_ROWS, arguments.keys)
            start_up = min(replay(small, flags)[1] for _ in range(2))  # the first may compile kernels
            for rows in arguments.rows:
                seconds, cpu_seconds, peak = replay(write_table(kind, rows, arguments.keys), flags)
                speeds = f"{rows / seconds:>10,.0f}{rows / (cpu_seconds - start_up):>16,.0f}"
                print(f"{run:<10}{rows:>11,}{seconds:>9.2f}{speeds}{peak:>10.0f}", flush=True)


if __name__ == "__main__":
    main()
