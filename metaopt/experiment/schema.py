"""The keys of an experiment file."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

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


class Data(Section):
    train: Paths
    dev: Paths | None = None
    test: Paths | None = None
    corpora: str | None = None
    skip_broken: bool = False
    mentions: Literal["gold", "predicted"] = "gold"
    window: Count | Literal["all"] = 1000
    language: str | None = None
    annotate: str | None = None
    extra_features: list[str] = []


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
    metric: Annotated[MetricSection, BeforeValidator(_named)] = MetricSection()
    validation: Validation = Validation()
    budget: BudgetSection = BudgetSection()
    start: Annotated[dict[str, Scalar], BeforeValidator(_flattened)] = {}
    space: Annotated[SpaceTable, BeforeValidator(_flattened)] = {}
    learners: Annotated[
        list[Annotated[LearnerEntry, BeforeValidator(_named)]], Field(min_length=1)
    ] = [LearnerEntry(name="c45")]
    strategies: Annotated[
        list[Annotated[StrategyEntry, BeforeValidator(_named)]], Field(min_length=1)
    ]
