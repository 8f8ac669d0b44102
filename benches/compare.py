"""Times the peers beside tailwatch in one run, and prints the ratios. Arguments choose groups."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from arch import arch_model
from river.drift import ADWIN
from scipy.ndimage import rank_filter

LEVEL = 0.975
WINDOWS = (250, 1000, 10_000, 100_000)
TAILWATCH = "target/release/tailwatch"
# The fastest form that was found: a lazy scan, and one aggregation for each series.
POLARS_JOB = (
    "import sys, polars as pl;"
    "scan = pl.scan_parquet if sys.argv[2].endswith('parquet') else pl.scan_csv;"
    "loss = -pl.col('return'); var = lambda x: x.rolling_quantile(0.975, window_size=1000);"
    "scale = loss.pow(2).ewm_mean(alpha=0.06).sqrt().shift(fill_value=0.01) + 1e-9;"
    "figures = [var(loss).alias('var'), (var(loss / scale) * scale).alias('filtered')][: int(sys.argv[1])];"
    "scan(sys.argv[2:]).group_by('series').agg(figures).collect()"
)
# polars has no rolling ES, so cheaper figures fill those columns.
POLARS_ESTIMATES = (
    "import sys, polars as pl;"
    "loss = -pl.col('return'); var = lambda x: x.rolling_quantile(0.975, window_size=1000, min_samples=250);"
    "scale = loss.pow(2).ewm_mean(alpha=0.06).sqrt().shift(fill_value=0.01) + 1e-9;"
    "series = pl.scan_csv(sys.argv[1]).group_by('series');"
    "rows = series.agg('time', var=var(loss), scale=scale, ahead=var(loss / scale));"
    "rows = rows.explode('time', 'var', 'scale', 'ahead').drop_nulls();"
    "rows = rows.with_columns(level=0.975, es=pl.col('var') * 1.3, later=pl.col('ahead') * pl.col('scale'));"
    "(rows.sink_csv if sys.argv[2].endswith('csv') else rows.sink_parquet)(sys.argv[2])"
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
    for names, peer, target in ((("t4", "garch"), "scipy", 2.5), (("rising", "falling"), "polars", 0)):
        rows = []
        for name, size in product(names, WINDOWS):
            losses = np.fromfile(scratch / name)
            job = partial(rank_filter, losses, int(LEVEL * size), size)
            if peer == "polars":
                job = partial(pl.Series(losses).rolling_quantile, LEVEL, window_size=size)
            work = f"Rolling VaR and ES, {'sorted' if peer == 'polars' else 'random'} input, at worst (w = {size:,})"
            rows.append(
                versus(work, ours[f"window/{name}/{size}"], peer, best_time(job) / len(losses) * 1e9, "ns", target)
            )
        yield min(rows, key=lambda row: float(row[3]))


def engine(_: Path) -> Iterator[Row]:
    losses = np.random.default_rng().standard_t(4, 1_000_000).tolist()

    def adwin() -> None:
        update = ADWIN().update
        for loss in losses:
            update(loss)

    before, ours, after = best_time(adwin), own("engine"), best_time(adwin)
    theirs = min(before, after) / len(losses) * 1e9
    yield versus("The whole engine, one series", ours["engine/1"], "river ADWIN", theirs, "ns", 2)
    yield alone("The whole engine, 10,000 series of shuffled prices, one thread", f"{ours['engine/10000']:.0f} ns")


def peak_mebibytes(command: list[str]) -> float:
    timed = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    return int(timed.stderr.split()[-1]) / 1024


def process_time(*command: str) -> float:
    return best_time(partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True))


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
        "10 million rows": ([rounded], "csv"),
        "the same, series after series": ([rounded.sort("series", "time")], "csv"),
        "the same in 1,000 files": (rounded.partition_by("series"), "csv"),
        "the same from Parquet": ([rounded], "parquet"),
        "100,000 rows": ([rounded.filter(pl.col("series").str.len_bytes() == 2)], "csv"),
    }
    for number, (shape, (frames, suffix)) in enumerate(shapes.items()):
        paths = [str(scratch / f"{number}-{index}.{suffix}") for index in range(len(frames))]
        for frame, name in zip(frames, paths, strict=True):
            (frame.write_csv if suffix == "csv" else frame.write_parquet)(name)
        os.sync()
        ours = process_time(TAILWATCH, "replay", *paths)
        theirs = process_time(sys.executable, "-c", POLARS_JOB, "2", *paths)
        yield versus(f"`replay`, {shape}", ours, "polars", theirs, "s", 2)
        if number == 0:
            theirs = process_time(sys.executable, "-c", POLARS_JOB, "1", *paths)
            yield versus("`replay`, the same against rolling VaR alone", ours, "polars", theirs, "s", 1.3)


def estimates(scratch: Path) -> Iterator[Row]:
    path = str(scratch / "history.csv")
    history(2000).write_csv(path)
    for suffix in ("csv", "parquet"):
        out = str(scratch / f"estimates.{suffix}")
        ours = process_time(TAILWATCH, "replay", path, "--estimates", out, "--no-bands")
        theirs = process_time(sys.executable, "-c", POLARS_ESTIMATES, path, out)
        yield versus(f"`replay --estimates --no-bands`, 2 million rows to {suffix}", ours, "polars", theirs, "s", 2)


def forecasts(scratch: Path) -> Iterator[Row]:
    path, frame = str(scratch / "history.csv"), history(6000).filter(pl.col("series").str.len_bytes() <= 3)
    frame.write_csv(path)
    ours = process_time(TAILWATCH, "replay", path, "--estimates", str(scratch / "out.parquet"), "--no-bands")
    returns = 100 * frame.filter(series="S0")["return"].to_numpy()

    def refit() -> None:
        for end in range(1000, len(returns), 250):
            fit = arch_model(returns[max(0, end - 2000) : end], o=1, dist="skewt").fit(disp="off")
            arch_model(returns[: end + 250], o=1, dist="skewt").fix(fit.params)

    yield versus("Forecasts of 100 series over 6,000 days", ours, "arch", 100 * best_time(refit), "s", 100)


def firm(_: Path) -> Iterator[Row]:
    ours = own("firm")
    returns, held = np.random.default_rng().standard_t(4, (1000, 500)), np.ones(500)

    def recompute() -> None:
        tail = np.argpartition(returns @ held, 25)[:25]
        _ = returns[tail].mean(axis=0) * held

    def whole_answer() -> None:
        parts = returns * held
        losses = parts.sum(axis=1)
        sums = np.cumsum(returns, axis=0)
        long_parts = np.expm1(0.01 * (sums[10:] - sums[:-10])) * held
        for figures, total in ((parts, losses), (long_parts, long_parts.sum(axis=1))):
            figures[np.argpartition(total, 25)[:25]].mean(axis=0)
        for figures in (parts, losses[:, None] - parts):
            np.partition(figures.T, 25)[:, :25].mean(axis=1)

    theirs = best_time(recompute) * 1e3
    for key, work in (("what-if", "A what-if"), ("trade", "A trade")):
        yield versus(f"{work} on 500 positions, over HTTP", ours[f"{key}/200"] * 1e3, "numpy", theirs, "ms", 2)
    work, theirs = "The same what-if, against most of its figures", best_time(whole_answer) * 1e3
    yield versus(work, ours["what-if/200"] * 1e3, "numpy", theirs, "ms", 0)
    work, tick = "Live ticks that each mark three books, CPU time", ours["marks/200"] / 5000 * 1e9
    yield versus(work, tick, "serde_json", ours["parse/200"], "ns", 0.33)
    jobs = {"marks": "CPU for a second of a firm's ticks, books", "history": "CPU for 1,100 days of its history, books"}
    yield from tenfold(ours, jobs)


def single(_: Path) -> Iterator[Row]:
    ours = own("single")
    size = min((1000, 10_000, 100_000, 1_000_000), key=lambda size: ours[f"sort/{size}"] / ours[f"single/{size}"])
    yield versus(f"G, at worst (n = {size:,})", ours[f"single/{size}"], "Rust's sort", ours[f"sort/{size}"], "ns", 0.25)


def live(_: Path) -> Iterator[Row]:
    ours = own("live")
    for way in ("tcp", "http"):
        work = f"Live over {way.upper()}, CPU time ({ours[f'rate/{way}'] / 1e6:.1f} million records/s)"
        yield versus(work, ours[f"live/{way}"], "serde_json", ours["parse"], "ns", 0.33)
    rate = min(ours["rate/tcp"], 1e9 / ours["parse"] / 4) / 2
    ours = own("latency", BENCH_RATE=str(rate))
    figure = f"p50 {ours['latency/p50']:.2f} ms, p99 {ours['latency/p99']:.2f} ms"
    yield alone(f"Record to event, at {rate / 1e6:.1f} million records/s", figure)


def scrape(_: Path) -> Iterator[Row]:
    ours = own("scrape")
    yield versus("`/metrics`, 100,000 series", ours["scrape/100000"], "exporter", ours["exporter/100000"], "s", 2)
    for kind, count, most in (("daily", 100_000, 32), ("intraday", 4000, 168)):
        used = ours[f"memory/{kind}/{count}"]
        target = f"{most} KiB" + ("" if used <= most else " **missed**")
        yield alone(f"Memory of each of {count:,} {kind} series", f"{used:.3g} KiB", target)
    yield from tenfold(ours, {"page": "The live page, series", "stop": "Stop, series", "restart": "Restart, series"})


def upgrade(_: Path) -> Iterator[Row]:
    if ours := own("upgrade"):
        yield from tenfold(ours, {"upgrade": "The first start on version 0.1's state, series"})


def scaling(_: Path) -> Iterator[Row]:
    jobs = {
        "estimates": "`replay --estimates`, rows",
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
    for group in (window, engine, replay, estimates, forecasts, firm, single, live, scrape, upgrade, scaling):
        if group.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                for row in group(Path(scratch)):
                    print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
