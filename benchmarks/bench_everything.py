"""Every chain type, analysis and format through every interface, and how time and memory grow with size."""

import io
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import mixbound
from benchmarks.chains import CHAINS, Spec, on_cube
from benchmarks.harness import table, target, timed
from benchmarks.sample_files import samples
from mixbound import engine, sources
from mixbound.render import MEDIA_TYPES, render
from tests.support.service import Service, multipart

SIZES = (10, 1000, 100_000)
GROWN = ("metropolis, cube", "graph, string labels", "metropolis, double well", "matrix, sparse 3-D grid")


def width(interval: Any) -> str | float:
    if interval["value"] is not None:
        return "exact"
    return interval["upper"] / interval["lower"] if interval["upper"] and interval["lower"] else "one-sided"


def command_line(*arguments: object, sent: bytes = b"") -> bytes:
    return subprocess.check_output([sys.executable, "-m", "mixbound", "analyze", *map(str, arguments)], input=sent)


def floor(chain: Spec) -> float:
    """Seconds for one step of the chain, as a SciPy product."""
    moves = sources.build(engine.validate({"chain": chain}).chain).moves
    return timed(partial(moves.dot, np.ones(moves.shape[0])), repeats=20)[0]


def three_ways(service: Service, request: Spec) -> tuple[list[float], Any]:
    """Seconds through the library, HTTP and the command line, which must all give one answer."""
    body = json.dumps(request).encode()
    library, report = timed(lambda: mixbound.analyze(request), enough=0.05)
    http, answer = timed(lambda: service.post(body), repeats=1)
    cli, printed = timed(lambda: command_line("-", "--json", sent=body), repeats=1)
    assert report["complete"] and not answer.json["cached"]
    for other in (answer.json["report"], json.loads(printed)):
        for name in ("gap", "absolute_gap", "conductance", "mixing_time"):
            assert (other[name]["lower"] or 0) <= (report[name]["upper"] or np.inf)
            assert (report[name]["lower"] or 0) <= (other[name]["upper"] or np.inf)
    return [library, http, cli], report


def default_reports(service: Service, slowest: list[float]) -> Iterator[list[object]]:
    for name, make in CHAINS.items():
        for chain in filter(None, map(make, SIZES)):
            times, report = three_ways(service, {"chain": chain})
            slowest.append(report["seconds"])
            widths = [width(report[quantity]) for quantity in ("gap", "conductance", "mixing_time")]
            yield [name, f"{report['chain']['states']:,}", *times, round(times[0] / floor(chain)), *widths]


def other_analyses(service: Service) -> Iterator[list[object]]:
    for size in SIZES:
        chain = CHAINS["metropolis, cube"](size)
        assert chain is not None
        states = len(chain["log_weights"])
        for name, options in {
            "comparison": {"reference": chain["base"]},
            "expansion": {},
            "coupling": {},
            "hitting": {"target": [0]},
            "observable": {"values": [state % 2 for state in range(states)], "error": 0.01},
            "sample": {"count": 100},
        }.items():
            times, report = three_ways(service, {"chain": chain, "analyses": [], name: options})
            yield [name, f"{states:,}", *times, ", ".join(entry["analysis"] for entry in report["skipped"])]


def readers(service: Service, folder: Path) -> Iterator[list[object]]:
    """From the file to a report with no analysis in it."""
    for entries in (100, 100_000):
        for sample in samples(entries):
            (path := folder / sample.name).write_bytes(sample.data)
            library, report = timed(partial(mixbound.analyze, path, type=sample.kind, analyses=[], restrict="largest"))
            request = json.dumps({"chain": {"type": sample.kind, "restrict": "largest"}, "analyses": []})
            body, headers = multipart(file=(sample.name, sample.data), request=request)
            http, answer = timed(partial(service.post, body, headers=headers), repeats=1)
            cli, printed = timed(partial(command_line, path, "--json", "--request", request), repeats=1)
            sizes = {found["chain"]["transitions"] for found in (report, answer.json["report"], json.loads(printed))}
            assert len(sizes) == 1
            yield [sample.name, entries, 1e3 * library, 1e3 * http, 1e3 * cli]


def alone(name: str, size: int) -> tuple[float, float, Any]:
    """In a process of its own: seconds, peak GiB and the report."""
    engine.warm_up()
    chain = CHAINS[name](size)
    started = time.perf_counter()
    report = dict(mixbound.analyze(chain))
    seconds = time.perf_counter() - started
    # Linux only. getrusage would report the parent's peak, which a child inherits.
    kibibytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return seconds, kibibytes / 2**20, report


def growth() -> Any:
    """Returns the report on the 20-cube."""
    found = {}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in GROWN:
            found[name] = [pool.submit(alone, name, size).result() for size in (10**5, 10**6)]
    table(
        "Ten times the size, default analyses",
        ["chain", "states", "seconds", "peak GiB", "complete", "gap", "conductance", "mixing time"],
        [
            [name, f"{report['chain']['states']:,}", seconds, peak, report["complete"]]
            + [width(report[quantity]) for quantity in ("gap", "conductance", "mixing_time")]
            for name, runs in found.items()
            for seconds, peak, report in runs
        ],
    )
    seconds, peak, report = found["metropolis, cube"][1]
    assert report["complete"] and report["gap"]["value"] and report["paths"]["rho_bar"]
    assert (
        report["conductance"]["lower"]
        and report["mixing_time"]["upper"]
        and report["metropolis"]["slowdown"]["k_cubed"]
    )
    target("Metropolis on the 20-cube, seconds", seconds, at_most=60)
    target("Metropolis on the 20-cube, peak GiB", peak, at_most=2)
    return report


def plain_plots(count: int) -> None:
    for _ in range(count):
        figure = Figure(figsize=(5.2, 3.3))
        figure.add_subplot().plot(range(10))
        figure.savefig(io.StringIO(), format="svg")


def format_rows(service: Service, largest: Any) -> Iterator[list[object]]:
    """Rendering alone, its floor, and then a whole request. The service has the report in its cache by then."""
    for size in (*SIZES[:2], None):
        request = size and {"chain": on_cube(size)}
        report = mixbound.analyze(request) if request else largest
        for form in MEDIA_TYPES:
            seconds, text = timed(partial(render, report, form), enough=1)
            plots = text.count("<svg")
            floor, _ = timed(partial(plain_plots, plots) if plots else partial(json.dumps, report, indent=2))
            whole: list[object] = ["", ""]
            if request:
                body = json.dumps(request).encode()
                http, answer = timed(partial(service.call, "POST", f"/v1/bounds?format={form}", body), enough=3)
                cli, printed = timed(partial(command_line, "-", "--format", form, sent=body), repeats=1)
                assert all(report["summary"][:20].encode() in output for output in (answer.body, printed))
                whole = [1e3 * http, 1e3 * cli]
            yield [form, f"{report['chain']['states']:,}", len(text.encode()) / 1e3, 1e3 * seconds, 1e3 * floor, *whole]


def formats(service: Service, largest: Any) -> None:
    rows = list(format_rows(service, largest))
    columns = ["format", "states", "kB", "rendering", "floor", "HTTP, from the cache", "command line"]
    table("Formats: milliseconds", columns, rows)
    [*_, (_, _, kilobytes, milliseconds, *_)] = (row for row in rows if row[0] == "html")
    target("A million-state page, seconds", milliseconds / 1e3, at_most=2)
    target("A million-state page, MB", kilobytes / 1e3, at_most=1)


def main() -> None:
    engine.warm_up()
    interfaces, slowest = ["states", "library", "HTTP", "command line"], []
    with tempfile.TemporaryDirectory() as folder, Service(folder) as service:
        columns = ["chain", *interfaces, "library, in steps", "gap", "conductance", "mixing time"]
        table("Default reports: seconds, and each interval's upper/lower", columns, default_reports(service, slowest))
        target("Slowest default report, seconds", max(slowest), at_most=60)
        columns = ["analysis", *interfaces, "skipped"]
        table("The other analyses, on Metropolis over a cube: seconds", columns, other_analyses(service))
        columns = ["file", "entries", *interfaces[1:]]
        table("From a file to a chain and its law: milliseconds", columns, readers(service, Path(folder)))
        formats(service, growth())
