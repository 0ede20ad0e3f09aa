"""The keys of an experiment file."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from metaopt.errors import unknown_name


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _flattened(table: Any, prefix: str = "") -> Any:
    """`decoding.threshold = …` with and without quotes around the key means the same."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        is_group = isinstance(value, dict) and not prefix and "." not in key
        flat |= _flattened(value, f"{key}.") if is_group else {prefix + key: value}
    return flat


def _named(entry: Any) -> Any:
    return {"name": entry} if isinstance(entry, str) else entry


def _spelled_out(values: Any) -> Any:
    return {"options": values} if isinstance(values, list) else values


Scalar = bool | int | float | str
Paths = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]
Names = Annotated[list[str], BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1)]
Folds = Annotated[int, Field(ge=2)]
Positive = Annotated[float, Field(gt=0)]


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and cls.model_config.get("extra") != "allow":
            for key in table:
                if key not in cls.model_fields:
                    raise unknown_name("key", key, cls.model_fields)
        return table


class Values(Section):
    """A dimension: a list of options, or a range."""

    options: list[Scalar] | None = None
    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    default: Scalar | None = None
    when: dict[str, Annotated[list[Scalar], BeforeValidator(_as_list)]] | None = None


SpaceTable = dict[str, Annotated[Values, BeforeValidator(_spelled_out)]]


ROLES = ("train", "dev", "test")
FILE_KEYS = (*ROLES, *(f"{role}_clusters" for role in ROLES))
_OF_SHEETS = {"groups", "ignore", "nominal", "decimal"}
_OF_ALL = {"task", "train", "dev", "test", "datasets", "features"}
_OF_TASKS = {  # all further keys are those of coreference
    "table": _OF_SHEETS | {"label", "positive"},
    "pairs": _OF_SHEETS
    | {"train_clusters", "dev_clusters", "test_clusters", "ids", "item", "cluster", "ordered"},
}


class Data(Section):
    task: Literal["coreference", "table", "pairs"] = "coreference"
    train: Paths
    dev: Paths | None = None
    test: Paths | None = None
    datasets: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)] | None = (
        None
    )
    corpora: str | None = None
    skip_broken: bool = False
    mentions: Literal["gold", "predicted"] = "gold"
    window: Count | Literal["all"] = 1000
    language: str | None = None
    annotate: str | None = None
    np_types: Literal["together", "separate", "both"] = "together"
    extra_features: list[str] = []
    groups: str | None = None
    features: Names | None = None
    ignore: Names | None = None
    nominal: Names | None = None
    decimal: Literal[".", ","] | None = None
    label: str | None = None
    positive: Scalar | None = None
    train_clusters: Paths | None = None
    dev_clusters: Paths | None = None
    test_clusters: Paths | None = None
    ids: Names | None = None
    item: str | None = None
    cluster: str | None = None
    ordered: bool | None = None

    @model_validator(mode="after")
    def _keys_fit_the_task(self) -> "Data":
        for key in sorted(self.model_fields_set - _OF_ALL):
            tasks = [task for task, keys in _OF_TASKS.items() if key in keys] or ["coreference"]
            if self.task not in tasks:
                raise ValueError(
                    f'{key} does not apply to the task "{self.task}". Remove it, or set '
                    f'task = "{tasks[0]}".'
                )
        for role in ROLES if self.task == "pairs" else ():
            if bool(getattr(self, role)) != bool(getattr(self, f"{role}_clusters")):
                raise ValueError(f"give both {role}, the pairs, and {role}_clusters, their key.")
        return self

    @model_serializer(mode="wrap")
    def _without_other_tasks_keys(self, dump: Any) -> dict[str, Any]:
        own = _OF_TASKS.get(self.task)
        return {k: v for k, v in dump(self).items() if own is None or k in own | _OF_ALL}


class MetricSection(Section):
    name: str = "conll"
    weights: dict[str, Positive] | None = None
    beta: Positive = 1.0
    match: Literal["exact", "head", "partial"] = "exact"
    singletons: Literal["keep", "drop"] = "keep"
    zeros: Literal["dependent", "linear"] = "dependent"

    @model_validator(mode="after")
    def _one_or_the_other(self) -> "MetricSection":
        if {"name", "weights"} <= self.model_fields_set:
            raise ValueError("give either a name or the weights of a mean, not both.")
        return self


class Validation(Section):
    folds: Folds = 3
    outer_folds: Folds | None = None
    racing: bool = False


class BudgetSection(Section):
    max_trials: Count | None = None
    max_seconds: Positive | None = None
    max_trial_seconds: Positive | None = None


class ClusterSection(Section):
    """Further keys go to dask-jobqueue."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["slurm", "sge"]
    jobs: Count
    cores: Count = 1
    memory: str


class Entry(Section):
    """A name; further keys are its settings."""

    model_config = ConfigDict(extra="allow")

    name: str
    label: str | None = None

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class LearnerEntry(Entry):
    space: SpaceTable = {}
    replace_space: bool = False


class StrategyEntry(Entry):
    learners: list[str] | None = None  # the titles of those that it is for; by default all


class ExperimentFile(Section):
    name: Annotated[str, Field(min_length=1)]
    seeds: Annotated[
        list[Annotated[int, Field(ge=0, lt=2**31)]], BeforeValidator(_as_list), Field(min_length=1)
    ] = [0]
    data: Data
    metric: Annotated[MetricSection, BeforeValidator(_named)] = Field(
        MetricSection(), validate_default=True
    )
    validation: Validation = Validation()
    budget: BudgetSection = BudgetSection()
    cluster: ClusterSection | None = None
    start: Annotated[dict[str, Scalar], BeforeValidator(_flattened)] = {}
    space: Annotated[SpaceTable, BeforeValidator(_flattened)] = {}
    learners: Annotated[
        list[Annotated[LearnerEntry, BeforeValidator(_named)]], Field(min_length=1)
    ] = [LearnerEntry(name="c45")]
    strategies: Annotated[
        list[Annotated[StrategyEntry, BeforeValidator(_named)]], Field(min_length=1)
    ]

    @field_validator("metric")
    @classmethod
    def _metric_fits_the_task(cls, metric: MetricSection, info: ValidationInfo) -> MetricSection:
        task = info.data["data"].task if "data" in info.data else "coreference"
        given = metric.model_fields_set
        idle = {"pairs": {"match", "zeros"}, "table": {"match", "zeros", "singletons"}}
        for key in sorted(given & idle.get(task, set())):
            raise ValueError(f'{key} does not apply to the task "{task}". Remove it.')
        if task == "table" and not given & {"name", "weights"}:
            return metric.model_copy(update={"name": "fbeta" if "beta" in given else "accuracy"})
        return metric
