"""Time the whole `metaopt score` process against scorch, including scorch's file conversion.
Also time `metaopt score` on ten times as many documents.

    python -m venv /tmp/scorch && /tmp/scorch/bin/pip install scorch
    python experiments/benchmarks/scorer.py KEY RESPONSE --scorch /tmp/scorch/bin/python
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

Command = list[str | Path]


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def seconds(commands: list[Command], clock: Callable[[], float]) -> float:
    start = clock()
    for command in commands:
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return clock() - start


def metaopt(files: list[Path]) -> list[Command]:
    return [[Path(sys.executable).with_name("metaopt"), "score", *files]]


def scorch(python: Path, files: list[Path], scratch: Path) -> list[Command]:
    folders = [scratch / "key", scratch / "response"]
    commands: list[Command] = []
    for file, folder in zip(files, folders, strict=True):
        folder.mkdir()
        commands.append([python, "-m", "scorch.conll", file, folder])
    return [*commands, [python.with_name("scorch"), *folders]]


def tenfold(file: Path, copy: Path) -> Path:
    text = file.read_text(encoding="utf-8").rstrip() + "\n"
    renamed = (re.sub(r"(?m)^#begin document \(", rf"\g<0>{n}-", text) for n in range(10))
    copy.write_text("".join(renamed), encoding="utf-8")
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scorch", type=Path, default=sys.executable, help="a Python with scorch")
    parser.add_argument("key", type=Path, help="a file in CoNLL-2012 format")
    parser.add_argument("response", type=Path, help="a system's output in the same format")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    options = parser.parse_args()
    clock = children_cpu if options.cpu else time.perf_counter
    files = [options.key, options.response]

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        large = [tenfold(file, scratch / f"{side}.conll") for side, file in enumerate(files)]
        runs = metaopt(files), scorch(options.scorch, files, scratch), metaopt(large)
        rounds = [[seconds(run, clock) for run in runs] for _ in range(options.repeats)]
    ours, peer, ten = map(min, zip(*rounds, strict=True))
    print(f"metaopt score          {ours:6.2f} s")
    print(f"scorch and conversion  {peer:6.2f} s  {peer / ours:4.1f} times (target: 5 or more)")
    print(f"tenfold documents      {ten:6.2f} s  {ten / ours:4.1f} times (target: 12 or less)")


if __name__ == "__main__":
    main()
