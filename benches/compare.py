"""Times the peers beside tailwatch in one run, and prints the ratios. Arguments choose groups."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from river.drift import ADWIN
from scipy.ndimage import rank_filter

LEVEL = 0.975
WINDOWS = (250, 1000, 10_000, 100_000)
TAILWATCH = "target/release/tailwatch"
POLARS_JOB = (
    "import sys, polars as pl;"
    "table = pl.read_csv(sys.argv[1]) if len(sys.argv) == 2 else pl.scan_csv(sys.argv[1:]).collect();"
    "table.select((-pl.col('return')).rolling_quantile(0.975, window_size=1000).over('series'))"
)

Row = tuple[str, str, str, str, str]


def best_time(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def own(group: str, **environment: str) -> dict[str, float]:
    command = ["cargo", "bench", "--quiet", "--bench", "speed", "--", group]
    lines = subprocess.check_output(command, text=True, env=os.environ | environment).splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def versus(work: str, ours: float, peer: str, theirs: float, unit: str, target: float) -> Row:
    ratio = theirs / ours
    verdict = f"{target or ''}" + ("" if ratio >= target else " **missed**")
    return work, f"{ours:.3g} {unit}", f"{peer}: {theirs:.3g} {unit}", f"{ratio:.2f}", verdict


def alone(work: str, figure: str, target: str = "") -> Row:
    return work, figure, "", "", target


def window(scratch: Path) -> Iterator[Row]:
    ours = own("window", BENCH_INPUTS=str(scratch))
    for name, target in (("t4", 2), ("garch", 2), ("tied", 1), ("rising", 0.25), ("falling", 0.25)):
        losses = np.fromfile(scratch / name)
        for size in WINDOWS:
            peer, job = "scipy", partial(rank_filter, losses, int(LEVEL * size), size)
            if target < 1:
                peer, job = "polars", partial(pl.Series(losses).rolling_quantile, LEVEL, window_size=size)
            theirs = best_time(job) / len(losses) * 1e9
            yield versus(f"VaR and ES, {name}, w = {size:,}", ours[f"window/{name}/{size}"], peer, theirs, "ns", target)


def engine(_: Path) -> Iterator[Row]:
    losses = np.random.default_rng().standard_t(4, 1_000_000).tolist()

    def adwin() -> None:
        update = ADWIN().update
        for loss in losses:
            update(loss)

    before, ours, after = best_time(adwin), own("engine"), best_time(adwin)
    theirs = min(before, after) / len(losses) * 1e9
    for key, time_taken in ours.items():
        count, shape, threads = key.split("/")[1:]
        work = f"Engine, {int(count):,} series" + ", shuffled weekday prices" * (shape == "mixed")
        target = 1.5 if int(count) > 10_000 else 2
        if threads == "one":
            work, target = f"{work}, one thread", 0
        yield versus(work, time_taken, "river ADWIN", theirs, "ns", target)


def peak_mebibytes(command: list[str]) -> float:
    timed = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    return int(timed.stderr.split()[-1]) / 1024


def history(days: int) -> pl.DataFrame:
    rows = np.arange(1000 * days)
    returns = 0.01 * np.random.default_rng().standard_t(4, len(rows))
    frame = pl.DataFrame({"time": 86_400 * (rows // 1000 + 5000), "series": rows % 1000, "return": returns})
    return frame.with_columns(series="S" + pl.col("series").cast(pl.String))


def replay(scratch: Path) -> Iterator[Row]:
    path, peaks = scratch / "history.csv", []
    for days in (2000, 10_000):
        precise = history(days)
        rounded = precise.with_columns(pl.col("return").round(6))
        rounded.write_csv(path)
        peaks.append(f"{peak_mebibytes([TAILWATCH, 'replay', str(path)]):.0f} MiB")
    yield alone("`replay` memory, 2 and 10 million rows", ", ".join(peaks), "flat")
    shapes = {
        "10 million rows": [rounded],
        "the same with written times and 17 digits": [precise.with_columns(time=pl.from_epoch("time"))],
        "the same, series after series": [rounded.sort("series", "time")],
        "the same in 1,000 files": rounded.partition_by("series"),
        "100,000 rows": [rounded.filter(pl.col("series").str.len_bytes() == 2)],
    }
    for number, (shape, frames) in enumerate(shapes.items()):
        paths = [str(scratch / f"{number}-{index}.csv") for index in range(len(frames))]
        for frame, name in zip(frames, paths, strict=True):
            frame.write_csv(name)
        os.sync()
        ours, theirs = (
            best_time(partial(subprocess.run, [*command, *paths], stdout=subprocess.DEVNULL, check=True))
            for command in ([TAILWATCH, "replay"], [sys.executable, "-c", POLARS_JOB])
        )
        yield versus(f"`replay`, {shape}", ours, "polars", theirs, "s", 2 if number == 0 else 0)


def single(_: Path) -> Iterator[Row]:
    ours = own("single")
    for size in (1000, 10_000, 100_000, 1_000_000):
        yield versus(f"G, n = {size:,}", ours[f"single/{size}"], "Rust's sort", ours[f"sort/{size}"], "ns", 0.25)


def live(_: Path) -> Iterator[Row]:
    ours = own("live")
    for way in ("tcp", "http"):
        work = f"Live over {way.upper()}, CPU time ({ours[f'rate/{way}'] / 1e6:.1f} million records/s)"
        yield versus(work, ours[f"live/{way}"], "serde_json", ours["parse"], "ns", 0.25)
    rate = min(ours["rate/tcp"], 1e9 / ours["parse"] / 4) / 2
    ours = own("latency", BENCH_RATE=str(rate))
    allowed = 1 + ours["sync/p99"]
    target = f"p99 {allowed:.2f} ms" + ("" if ours["latency/p99"] <= allowed else " **missed**")
    figure = f"p50 {ours['latency/p50']:.2f} ms, p99 {ours['latency/p99']:.2f} ms"
    yield alone(f"Record to event, at {rate / 1e6:.1f} million records/s", figure, target)
    shares = ", ".join(f"{ours[f'sync/beyond/{bound}']:.1%}" for bound in ("0.001", "0.002"))
    yield alone("Syncs in that run that took over 1 ms, and over 2 ms", shares)


def scrape(_: Path) -> Iterator[Row]:
    ours = own("scrape")
    for count in (10_000, 100_000):
        yield versus(
            f"`/metrics`, {count:,} series", ours[f"scrape/{count}"], "exporter", ours[f"exporter/{count}"], "s", 2
        )
    for kind, counts, most in (("daily", (10_000, 100_000), 24), ("intraday", (2000, 10_000), 174)):
        for count in counts:
            used = ours[f"memory/{kind}/{count}"]
            target = f"{most} KiB" + ("" if used <= most else " **missed**")
            yield alone(f"Memory of each of {count:,} {kind} series", f"{used:.3g} KiB", target)
    yield from tenfold(ours, {"page": "The live page, series", "stop": "Stop, series", "restart": "Restart, series"})


def scaling(_: Path) -> Iterator[Row]:
    jobs = {
        "estimates": "`replay --estimates`, rows",
        "book-history": "1,300 days into a book, positions",
        "book-trade": "A trade and its contributions, positions",
        "websocket": "WebSocket, messages",
        "nats": "NATS, messages",
    }
    yield from tenfold(own("scaling"), jobs)


def tenfold(ours: dict[str, float], jobs: dict[str, str]) -> Iterator[Row]:
    for key, work in jobs.items():
        times = {int(name.split("/")[1]): seconds for name, seconds in ours.items() if name.startswith(f"{key}/")}
        sizes = " and ".join(f"{size:,}" for size in times)
        yield alone(f"{work}: {sizes}", ", ".join(f"{seconds:.3g} s" for seconds in times.values()), "linear")


def main() -> None:
    print("| Work | tailwatch | Peer | Times its speed | Target |\n|---|--:|--:|--:|--:|")
    for group in (window, engine, replay, single, live, scrape, scaling):
        if group.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                for row in group(Path(scratch)):
                    print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
