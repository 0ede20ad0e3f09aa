"""The public interface as plain data, and what one version of it breaks of another.

To pin a release: PYTHONPATH=RELEASE python tests/pinned/interface.py > tests/pinned/interface.json
"""

import dataclasses
import importlib
import inspect
import json
import sys
import warnings
from contextlib import redirect_stderr, suppress
from importlib.metadata import distribution
from io import StringIO
from unittest.mock import patch

import pandas as pd
import pydantic
import typer

import metaopt
from metaopt.coreference import FEATURES, LEARNED_FEATURES
from metaopt.learners import LEARNERS
from metaopt.metrics import METRICS, compare

PACKAGES = (
    *("metaopt", "strategies", "metaopt.coreference"),
    *("metaopt.learners", "metaopt.metrics", "metaopt.testing"),
)
PROTOCOLS = {"__call__", "__contains__", "__getitem__", "__iter__", "__len__", "__or__"}


def describe():
    """A dict of facts for each name, command, experiment key and named part."""
    sections = (_names(), _returned_objects(), _entry_points(), _commands(), _keys(), _parts())
    return json.loads(json.dumps({name: facts for each in sections for name, facts in each}))


def breaks(pinned, now, path=()):
    """What is gone or changed. Anything may be added, unless it is `required`."""
    place, key = " > ".join(path), path[-1] if path else None
    if isinstance(pinned, dict) and isinstance(now, dict):
        for name in pinned:
            if name in now:
                yield from breaks(pinned[name], now[name], (*path, name))
            else:
                yield f"{' > '.join((*path, name))} is gone"
    elif isinstance(pinned, list) and isinstance(now, list):
        if key == "positional":
            is_kept = now[: len(pinned)] == pinned
        else:
            is_kept = set(now) <= set(pinned) if key == "required" else set(pinned) <= set(now)
        if not is_kept:
            yield f"{place} was {pinned}, and is {now}"
    elif pinned != now:
        yield f"{place} was {pinned!r}, and is {now!r}"


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    named = [p for p in named if p.name != "self"]
    return {
        "positional": [p.name for p in named if p.kind != p.KEYWORD_ONLY],
        "keywords": [p.name for p in named if p.kind != p.POSITIONAL_ONLY],
        "variadic": [p.kind.description for p in parameters if p not in named and p.name != "self"],
        "required": [p.name for p in named if p.default is p.empty],
        "defaults": {p.name: _default(p.default) for p in named if p.default is not p.empty},
    }


def _default(value):
    """A dataclass goes by its fields, so that it may gain one."""
    if dataclasses.is_dataclass(value):
        fields = {f.name: _default(getattr(value, f.name)) for f in dataclasses.fields(value)}
        return {type(value).__name__: fields}
    if isinstance(value, tuple) and any(map(dataclasses.is_dataclass, value)):
        return {"length": len(value), **dict(enumerate(map(_default, value)))}
    return repr(value)


def _names():
    exported = {
        f"{package}.{name}": getattr(module, name)
        for package in PACKAGES
        for module in [importlib.import_module(package)]
        for name in module.__all__
    }
    first_names = {id(thing): name for name, thing in reversed(exported.items())}
    for package in PACKAGES:
        yield package, {"exports": sorted(sys.modules[package].__all__)}
    for name, thing in exported.items():
        if first_names[id(thing)] != name:
            yield name, {"same as": first_names[id(thing)]}
        elif inspect.isclass(thing):
            yield from _class(name, thing, exported)
        elif inspect.isfunction(thing):
            yield name, signature(thing)


def _class(name, kind, exported):
    bases = [other for other, base in exported.items() if any(base is b for b in kind.__mro__[1:])]
    bases += [base.__name__ for base in kind.__mro__[1:-1] if base.__module__ == "builtins"]
    yield name, {"bases": bases, "required": sorted(getattr(kind, "__abstractmethods__", ()))}
    with suppress(ValueError):  # an exception has no signature
        constructor = signature(kind)
        if not any(each.startswith("_") for each in constructor["keywords"]):
            yield f"{name}()", constructor
    yield from _members(name, kind)


def _members(name, kind, instance=None):
    """Those that this project defines, in the class or in any of its bases."""
    own = [each for each in kind.__mro__ if each.__module__.startswith(("metaopt", "strategies"))]
    names = {member for each in own for member in (*vars(each), *inspect.get_annotations(each))}
    names |= set(getattr(instance, "__dict__", ()))
    public = sorted(each for each in names if each[0] != "_" or each in PROTOCOLS)
    public = [each for each in public if not each.endswith("_request")]  # scikit-learn adds these
    is_field = {f.name for f in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else ()
    methods = [each for each in public if inspect.isroutine(getattr(kind, each, None))]
    methods = [each for each in methods if callable(getattr(kind, each))]
    attributes = [each for each in public if each not in methods]
    yield (
        f"{name}.*",
        {"attributes": attributes, "fields": [a for a in attributes if a in is_field]},
    )
    for method in methods:
        yield f"{name}.{method}()", signature(getattr(kind, method))


def _returned_objects():
    """What a program is handed, where its class is not exported or does not list its attributes."""
    rows = pd.DataFrame({"x": [1, 2, 3] * 4, "class": [*"aaaaaabbbbbb"]})
    problem = metaopt.Problem(metaopt.Table(rows, "class"))
    result = metaopt.optimize(
        problem, "default", test=rows.assign(x=rows["x"] + 0.5), tracking=False, progress=False
    )
    documents = metaopt.sample_corpus()[1][:1]
    overlap = compare(documents, documents).overlap
    objects = {
        "problem": problem,
        "result.test": result.test,
        "candidate.values": result.best.candidate.values,
        "model.apply()": result.model.apply(rows),
        "comparison.overlap": overlap,
        "comparison.overlap.key": overlap.key,
        "METRICS": METRICS,
    }
    for name, thing in objects.items():
        yield from _members(name, type(thing), thing)


def _entry_points():
    for point in distribution("metaopt-coref").entry_points:
        yield f"entry point {point.group} {point.name}", {"value": point.value}


def _run_command(*arguments):
    main = distribution("metaopt-coref").entry_points["metaopt"].load()
    with (
        patch("sys.argv", ["metaopt", *arguments]),
        patch("signal.signal"),
        warnings.catch_warnings(),
        redirect_stderr(StringIO()),
        suppress(SystemExit),
    ):
        main()


def _commands():
    with patch.object(typer.Typer, "__call__", autospec=True) as call:
        _run_command()
    return _command("metaopt", typer.main.get_command(call.call_args.args[0]))


def _command(name, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    required = [each.opts[0] for each in command.params if each.required]
    yield f"$ {name}", {"positional": [each.name for each in arguments], "required": required}
    for each in command.params:
        facts = {
            "spellings": [*each.opts, *each.secondary_opts],
            "is_flag": bool(getattr(each, "is_flag", False)),
            "repeats": bool(each.multiple or each.nargs == -1),
            "choices": [str(choice) for choice in getattr(each.type, "choices", ())],
        }
        default = {} if each.required else {"default": str(each.default)}
        yield f"$ {name} {each.opts[0]}", facts | default
    for subname, subcommand in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {subname}", subcommand)


def _keys():
    """From the pydantic model that `metaopt run` loads, which has no public name."""
    _run_command("run", "missing.toml")
    models = [pydantic.BaseModel]
    for model in models:
        models.extend(model.__subclasses__())
    (model,) = [each for each in models[1:] if {"data", "strategies"} <= set(each.model_fields)]
    schema = model.model_json_schema()
    return _key("experiment", schema, schema["$defs"])


def _key(name, schema, definitions):
    forms = [schema]
    for form in forms:  # grows by each form that the value, or an item of it, may take
        forms += form.get("anyOf", [])
        forms += [definitions[form["$ref"].rpartition("/")[2]]] if "$ref" in form else []
        forms += [v for k in ("items", "additionalProperties") if type(v := form.get(k)) is dict]
    keys = {key: each for form in forms for key, each in form.get("properties", {}).items()}
    facts = {
        "types": sorted({form["type"] for form in forms if "type" in form}),
        "choices": [choice for form in forms for choice in form.get("enum", ())]
        + [form["const"] for form in forms if "const" in form],
        "required": [key for form in forms for key in form.get("required", ())],
    }
    if "default" in schema and not keys:
        facts["default"] = repr(schema["default"])
    yield name, facts | ({"open": True} if any(_is_open(form) for form in forms) else {})
    for key, each in keys.items():
        yield from _key(f"{name}.{key}", each, definitions)


def _is_open(form):
    return form.get("additionalProperties") is True


def _parts():
    for name in LEARNERS.names():
        learner = metaopt.get_learner(name)
        parameters = {key: repr(value) for key, value in learner.estimator.get_params().items()}
        yield f"learner {name}", {"defaults": parameters}
        yield from _space(f"learner {name}", learner.space)
    for name in METRICS.names():
        yield f"metric {name}", {"name": metaopt.get_metric(name).name}
    for each in (*map(FEATURES.load, FEATURES.names()), *LEARNED_FEATURES):
        yield f"feature {each.name}", {"family": each.family, "values": " ".join(each.values)}
    for mentions in ("gold", "predicted"):
        space = metaopt.Coreference(metaopt.sample_corpus()[0][:2], mentions).space
        yield from _space(f"coreference with {mentions} mentions", space)


def _space(name, space):
    """A default space may not grow either: the same seed would give other trials."""
    yield f"{name}: space", {"dimensions": " ".join(space)}
    for key, dimension in space.items():
        if not key.startswith("features."):
            yield f"{name}: {key}", _default(dimension)


if __name__ == "__main__":
    lines = []
    for name, facts in describe().items():
        stated = {key: value for key, value in facts.items() if value not in ([], {})}
        stated |= {"required": facts["required"]} if "required" in facts else {}
        lines.append(f"{json.dumps(name)}: {json.dumps(stated)}")
    print("{", ",\n".join(lines), "}", sep="\n")
