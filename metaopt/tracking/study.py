"""Log a finished experiment as a whole: a run for each system, above its searches, and one report.

A system is a learner with a strategy on one data set. If it has a single search, that is its run.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import Any

from metaopt._utils.digests import digest
from metaopt.errors import notify
from metaopt.execution.threads import in_background
from metaopt.results.study import grouped
from metaopt.tracking.records import KEY, PARENT, Destination, RunRecord, score_metrics
from metaopt.tracking.store import Store, cause_of, tracking_uri
from metaopt.tracking.tracker import folder_id

Entry = Mapping[str, Any]  # of results.json
System = tuple[str | None, str, str]

_STUDY = "metaopt.study"
_WAIT_SECONDS, _PATIENCE_SECONDS = 60.0, 10.0  # in all, and for each step


def log_study(destination: Destination, out: Path, results: Mapping[str, Any]) -> None:
    """`results` is the content of `results.json`. Warn and stop on any failure."""
    cause = "it lacks a search"
    if all(entry["run_id"] for entry in results["results"]):
        steps, deadline = _steps(destination, out, results), time.monotonic() + _WAIT_SECONDS
        try:
            while in_background(lambda: next(steps, False)).result(_PATIENCE_SECONDS):
                if time.monotonic() > deadline:
                    raise TimeoutError
            return
        except TimeoutError:
            cause = "it is too slow"
        except Exception as error:  # an unreachable server raises many kinds of error
            cause = cause_of(error)
    notify(f"MLflow has not received the report ({cause}). Run the experiment again to send it.")


def _steps(destination: Destination, out: Path, results: Mapping[str, Any]) -> Iterator[bool]:
    store, study, searches = Store(tracking_uri()), folder_id(out), results["results"]
    if len(searches) == 1:
        store.client.log_artifact(searches[0]["run_id"], results["report"])
        return
    experiment = store.experiment(destination)
    parent = store.parent_in(experiment, destination)
    earlier = {
        run.data.tags[KEY]: run for run in store.runs(experiment, f"tags.`{_STUDY}` = '{study}'")
    }
    report = RunRecord(study, "report", tags={"kind": "report"})
    # MLflow lists the latest run first, and loads 100 at a time. So these begin last, in reverse.
    began = time.time()
    for place, (record, children) in enumerate([(report, []), *_systems(results, parent)]):
        run = earlier.pop(record.key, None)
        if run and run.info.status == "FINISHED" and record is not report:
            continue
        record.tags[_STUDY] = study
        record.status, record.started, record.ended = "FINISHED", began - place / 500, began
        run_id = (run or store.create(experiment, record, parent)).info.run_id
        store.log(run_id, params=record.params, points=record.points)
        if record is report:
            store.client.log_artifact(run_id, results["report"])
        for child in children:
            store.client.set_tag(child, PARENT, run_id)
            yield True
        store.end(run_id, record)
        yield True
    for run in earlier.values():  # such as that of a system which now has more seeds
        if not store.children(experiment, run.info.run_id):
            store.client.delete_run(run.info.run_id)
        yield True


def _systems(
    results: Mapping[str, Any], parent: str | None
) -> Iterator[tuple[RunRecord, list[str]]]:
    """Yield each system that needs a run of its own, and the runs of its searches."""
    for part in (results, results["combined"]):  # a combined resolver has no searches
        pooled = _by_system(part["pooled"])
        for system, entries in _by_system(part["results"]).items():
            children = [entry["run_id"] for entry in entries if "run_id" in entry]
            if len(children) != 1:
                record = _system_run(system, pooled.get(system) or entries, results["metric"])
                record.tags["searches"] = str(len(entries))
                if division := entries[0].get("division"):
                    record.tags["division"] = division[:5000]
                record.key = digest(record.name, record.metrics, children, parent)
                yield record, children


def _by_system(entries: Sequence[Entry]) -> dict[System, list[Entry]]:
    return grouped(entries, itemgetter("dataset", "learner", "strategy"))


def _system_run(system: System, seeds: Sequence[Entry], metric: str) -> RunRecord:
    """Its scores are the means over the seeds, each of which has its outer folds pooled."""
    each = [score_metrics(e["scores"], e.get("expected"), e["test"] or {}) for e in seeds]
    metrics = {
        key: fmean(own[key] for own in each) for key in each[0] if all(key in o for o in each)
    }
    metrics |= {key: sum(entry[key] for entry in seeds) for key in ("trials", "seconds")}
    notes = {
        "optimistic": " ".join(sorted({f"score_{k}" for e in seeds for k in e["chosen_by"]})),
        "warnings": "\n".join(dict.fromkeys(w for e in seeds for w in e["warnings"]))[:5000],
    }
    tags = {"kind": "system"} | {name: note for name, note in notes.items() if note}
    names = zip(("dataset", "learner", "strategy", "metric"), (*system, metric), strict=True)
    params = {key: name for key, name in names if name}
    return RunRecord("", " ".join(filter(None, system)), params=params, tags=tags, metrics=metrics)
