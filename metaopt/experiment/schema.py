"""The keys of an experiment file. The docstring below each key is its entry in the manual."""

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
from metaopt.search.plan import MAX_MEMBERS


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _flattened(table: Any, prefix: str = "") -> Any:
    """Flatten nested tables, so that a dotted key means the same with and without quotes."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        is_group = isinstance(value, dict) and not prefix and "." not in key
        flat |= _flattened(value, f"{key}.") if is_group else {prefix + key: value}
    return flat


def _as_entry(entry: Any) -> Any:
    return {"name": entry} if isinstance(entry, str) else entry


def _as_options(values: Any) -> Any:
    return {"options": values} if isinstance(values, list) else values


Scalar = bool | int | float | str
Option = Scalar | list[Any]
Paths = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]
Names = Annotated[list[str], BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1)]
Folds = Annotated[int, Field(ge=2)]
Positive = Annotated[float, Field(gt=0)]


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and cls.model_config.get("extra") != "allow":
            for key in table:
                if key not in cls.model_fields:
                    raise unknown_name("key", key, cls.model_fields)
        return table


class DimensionEntry(Section):
    """A dimension: a list of options, or a range."""

    options: list[Option] | None = None
    """The allowed values, which may be lists or `"none"`. Give either these, or `low` and
    `high`."""
    low: int | float | None = None
    """The lower end of a range. A range between two integers holds only integers, unless it
    replaces a real-valued dimension."""
    high: int | float | None = None
    """The upper end of a range."""
    log: bool = False
    """Whether to search the range on a logarithmic scale."""
    default: Option | None = None
    """The starting value. By default it is the usual one if that is allowed, and else the first
    option or the middle of the range."""
    when: dict[str, Annotated[list[Option], BeforeValidator(_as_list)]] | None = None
    """The values that earlier dimensions must have for this one to be active."""


SpaceTable = dict[str, Annotated[DimensionEntry, BeforeValidator(_as_options)]]


ROLES = ("train", "dev", "test")
FILE_KEYS = (*ROLES, *(f"{role}_clusters" for role in ROLES))
TABULAR_KEYS = {"groups", "ignore", "nominal", "text", "dates", "decimal", "missing"}
_COMMON_KEYS = {"task", "train", "dev", "test", "datasets", "features", "encoding"}
_TASK_KEYS = {  # all remaining keys belong to coreference
    "table": TABULAR_KEYS | {"label", "target", "order", "weights", "time", "positive"},
    "pairs": TABULAR_KEYS
    | {"train_clusters", "dev_clusters", "test_clusters", "ids", "item", "cluster", "ordered"},
}


class DataSection(Section):
    task: Literal["coreference", "table", "pairs"] = "coreference"
    """The kind of data. By default it follows from the files and the other keys."""
    train: Paths
    """The training data. Models are trained on this data alone."""
    dev: Paths | None = None
    """Validation data, on which searches compare their trials instead of using folds."""
    test: Paths | None = None
    """Test data, on which the winner of each search is scored once."""
    datasets: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)] | None = (
        None
    )
    """Names that replace `{dataset}` in the paths, as in `uci/{dataset}.arff`. Each data set is
    searched separately, and all share one report."""
    corpora: str | None = None
    """The folder that holds the named corpora. If it does not exist, the default folder is used."""
    skip_broken: bool = False
    """Coreference: leave out malformed mentions with a warning, instead of stopping."""
    mentions: Literal["gold", "predicted"] = "gold"
    """Coreference: whether to use the corpus's mentions or to detect them."""
    window: Count | Literal["all"] = 1000
    """Coreference: the number of preceding mentions that each mention is paired with, or
    `"all"`."""
    language: str | None = None
    """Coreference: a language code such as `"nl"`. By default the language is detected."""
    annotate: str | None = None
    """Coreference: a spaCy pipeline whose syntax replaces the corpus's."""
    encoder: str | None = None
    """Coreference: a Hugging Face encoder, by its name on the hub or its folder. It needs the
    extra `neural`."""
    np_types: Literal["together", "separate", "both"] = "together"
    """Coreference: `"separate"` searches each NP type as its own data set, and combines the three
    winners of each learner, strategy and seed. `"both"` also searches all types together, as the
    data set `all`. Both need the metric `pairwise`."""
    extra_features: list[str] = []
    """Coreference: the import paths or entry points of your own features."""
    groups: str | Literal[False] | None = None
    """Tables and pairs: a column, such as a patient or document, whose rows stay in one fold. By
    default, a table's rows that would give one another away do; `false` for none."""
    time: str | Literal[False] | None = None
    """Tables: the column that orders the rows; folds then look only forward. By default, a date by
    which the rows are sorted; `false` for none."""
    features: Names | None = None
    """The built-in features to use for coreference, or the columns to learn from for tables and
    pairs. By default all are used."""
    ignore: Names | None = None
    """Tables and pairs: columns to leave out."""
    nominal: Names | None = None
    """Tables and pairs: columns whose numbers stand for categories."""
    text: Names | None = None
    """Tables and pairs: columns to read as free text."""
    dates: dict[str, str] | Names | None = None
    """Tables and pairs: columns to read as dates, or their formats, as in `{born = "%d/%m/%Y"}`."""
    decimal: Literal[".", ","] | None = None
    """Tables and pairs: the decimal mark, `"."` or `","`, if the file leaves it ambiguous."""
    encoding: str | None = None
    """The encoding of corpora, CSV and ARFF files that are not UTF-8, such as `"cp1252"` for those
    that Excel saves on Western European Windows."""
    missing: Names | None = None
    """Tables and pairs: the texts that stand for a missing value, besides an empty cell. `["?"]`
    makes `NA` an ordinary value."""
    label: str | list[str] | dict[str, str] | None = None
    """Tables: the column to predict. For `datasets`, also a list with one for each, or a table
    such as `{houses = "price"}`."""
    target: Literal["classes", "numbers"] | None = None
    """Tables: what the label holds. By default it follows from the metric, or else the values."""
    order: list[Scalar] | None = None
    """Tables: the classes from lowest to highest."""
    weights: str | None = None
    """Tables: a column of row weights, for training and scoring."""
    positive: Scalar | None = None
    """Tables: the class whose precision and recall Fβ measures."""
    train_clusters: Paths | None = None
    """Pairs: the table that gives the correct cluster of each training item."""
    dev_clusters: Paths | None = None
    """Pairs: the table that gives the correct cluster of each dev item."""
    test_clusters: Paths | None = None
    """Pairs: the table that gives the correct cluster of each test item."""
    ids: Names | None = None
    """Pairs: the two columns that identify the items of a pair."""
    item: str | None = None
    """Pairs: the column of items in the table of clusters."""
    cluster: str | None = None
    """Pairs: the column of clusters in the table of clusters."""
    ordered: bool | None = None
    """Pairs: whether the ids are numbers that give positions in a text. By default they are not."""

    @model_validator(mode="after")
    def _keys_fit_the_task(self) -> "DataSection":
        for key in sorted(self.model_fields_set - _COMMON_KEYS):
            tasks = [task for task, keys in _TASK_KEYS.items() if key in keys] or ["coreference"]
            if self.task not in tasks:
                raise ValueError(
                    f'{key} does not apply to the task "{self.task}". Remove it, or set '
                    f'task = "{tasks[0]}".'
                )
        for role in ROLES if self.task == "pairs" else ():
            if bool(getattr(self, role)) != bool(getattr(self, f"{role}_clusters")):
                raise ValueError(f"give both {role}, the pairs, and {role}_clusters, their key.")
        if isinstance(self.label, list) and len(self.label) != len(self.datasets or [None]):
            raise ValueError("label needs one name, or one for each of the datasets.")
        return self

    def label_of(self, dataset: str | None) -> str | None:
        if isinstance(self.label, list):
            return self.label[self.datasets.index(dataset or "") if self.datasets else 0]
        return self.label.get(dataset or "") if isinstance(self.label, dict) else self.label

    @model_serializer(mode="wrap")
    def _without_other_tasks_keys(self, dump: Any) -> dict[str, Any]:
        own = _TASK_KEYS.get(self.task)
        return {k: v for k, v in dump(self).items() if own is None or k in own | _COMMON_KEYS}


class MetricSection(Section):
    name: str = "conll"
    """The name or import path of a metric. For tables the default is `"rmse"` for numbers and
    `"accuracy"` for classes, or `"fbeta"` if `beta` is given."""
    weights: dict[str, Positive] | None = None
    """The weights of a mean of several metrics, such as `{muc = 1, lea = 2}`, instead of a name."""
    beta: Positive = 1.0
    """The β of the F-score that is optimised. A value above 1 favours recall."""
    costs: dict[str, dict[str, float]] | None = None
    """For `cost`: what each prediction costs for each true class, such as
    `{fraud = {ok = 100}, ok = {fraud = 1}}`."""
    precision: float | None = None
    """For `recall_at_precision`: the precision that must be reached."""
    recall: float | None = None
    """For `precision_at_recall`: the recall that must be reached."""
    quantile: float | None = None
    """For `pinball`: the quantile to predict."""
    match: Literal["exact", "head", "partial"] = "exact"
    """When a response mention counts as the same as a key mention."""
    singletons: Literal["keep", "drop"] = "keep"
    """Whether chains of one mention are scored."""
    zeros: Literal["dependent", "linear"] = "dependent"
    """Whether zero mentions are matched by their dependencies or by their position."""
    objectives: Names | None = None
    """Further metrics, or `"features"` to minimise the number of features. Each search
    then has a front. `beta` does not apply to them."""
    front_models: bool | None = None
    """Whether to fit and save a model for each trial on the front. By default only the winner is
    fitted."""

    @model_validator(mode="after")
    def _name_or_weights(self) -> "MetricSection":
        if {"name", "weights"} <= self.model_fields_set:
            raise ValueError("give either a name or the weights of a mean, not both.")
        if self.front_models and not self.objectives:
            raise ValueError('front_models needs objectives, such as objectives = ["features"].')
        return self


class Validation(Section):
    folds: Folds | None = None
    """The number of cross-validation folds, used if there is no dev set. The seed determines
    them. By default it follows from the size of the data."""
    outer_folds: Folds | None = None
    """The number of outer folds for nested cross-validation, instead of a test set. They are the
    same for every seed. If the paths contain `{fold}`, as in `litbank/fold{fold}/test`, those files
    define the folds."""
    repeats: Count | None = None
    """How often the data is divided into folds, each time differently."""
    racing: bool | Literal["each-fold"] = False
    """Whether to drop a candidate after any fold on which it is clearly behind."""
    select: Literal["best", "highest", "robust", "blend"] | None = None
    """What becomes the model: the winner if it clearly beats the start, the winner in any case, one
    finalist chosen so as to discount luck, or a weighted mean of several. By default `"blend"` for
    `auto`, and otherwise `"best"`."""
    max_members: Count = MAX_MEMBERS
    """The largest number of models in a blend."""
    tune_decoding: bool | None = None
    """Whether each trial chooses its own decoder and threshold, or its rule for classes. By default
    all do but `default`, `grid` and the published methods."""


class BudgetSection(Section):
    max_trials: Count | None = None
    """The maximum number of distinct trials."""
    max_seconds: Positive | None = None
    """The time for the search and its final fit."""
    max_trial_seconds: Positive | None = None
    """The time after which a running trial is killed and recorded as failed."""


class TrackingSection(Section):
    child_runs: Literal["all", "best"] | None = None
    """Which trials get an MLflow run of their own: `"all"`, or by default `"best"` for the start,
    each new best and the finalists."""


class ClusterSection(Section):
    """Any further keys are passed to dask-jobqueue."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["slurm", "sge"]
    """Required. The batch system."""
    jobs: Count
    """Required. The number of batch jobs to keep queued or running."""
    cores: Count | None = None
    """The number of cores of each batch job. If you leave it out, your site's setting applies."""
    memory: str | None = None
    """The memory of each batch job, such as `"16GB"`. Required, unless your site sets it."""


class Entry(Section):
    """A learner or a strategy. Any further keys are its settings."""

    model_config = ConfigDict(extra="allow")

    name: str
    """Required. A registered name, or an import path of the form `module:name`."""
    label: str | None = None
    """The name to show in the results. Two entries with the same `name` need different labels."""

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class LearnerEntry(Entry):
    space: SpaceTable = {}
    """Dimensions for the learner's parameters, named without the prefix `learner.`."""
    replace_space: bool = False
    """Whether `space` replaces the learner's whole search space, instead of extending it."""
    among: list[str] | None = None
    """With the name `"auto"`: the learners to choose among, instead of the strongest built-in
    ones."""


class StrategyEntry(Entry):
    learners: list[str] | None = None
    """The labels or names of the learners to run this strategy for. By default it runs for all."""


class ExperimentFile(Section):
    name: Annotated[str, Field(min_length=1)]
    """The name of the output folder and of the MLflow experiment. It defaults to the file's
    name."""
    seeds: Annotated[
        list[Annotated[int, Field(ge=0, lt=2**31)]], BeforeValidator(_as_list), Field(min_length=1)
    ] = [0]
    """The random seeds. Every search runs once for each."""
    data: DataSection
    """Required. The task and its files."""
    metric: Annotated[MetricSection, BeforeValidator(_as_entry)] = Field(
        MetricSection(), validate_default=True
    )
    """The metric to optimise."""
    validation: Validation = Validation()
    """How trials are compared, and whether cross-validation is nested."""
    budget: BudgetSection = BudgetSection()
    """The limits of each search."""
    tracking: TrackingSection = TrackingSection()
    """What is logged to MLflow."""
    history: Annotated[list[str], BeforeValidator(_as_list)] = []
    """The output folders of earlier searches or experiments, relative to this file. Every search
    first scores their best candidates, and starts from the best one."""
    cluster: ClusterSection | None = None
    """The batch system on which to run the trials."""
    start: Annotated[dict[str, Option], BeforeValidator(_flattened)] = {}
    """Starting values, by the name of the dimension."""
    space: Annotated[SpaceTable, BeforeValidator(_flattened)] = {}
    """Dimensions that replace the default ones, by name."""
    learners: Annotated[
        list[Annotated[LearnerEntry, BeforeValidator(_as_entry)]], Field(min_length=1)
    ] = [LearnerEntry(name="auto")]
    """The learners to compare."""
    strategies: Annotated[
        list[Annotated[StrategyEntry, BeforeValidator(_as_entry)]], Field(min_length=1)
    ] = [StrategyEntry(name="auto")]
    """The strategies to run."""
    baseline: str | None = None
    """What the report tests every system against: a strategy, a learner, or both, as in
    `"c45, soon"`. By default it is the strongest of the systems that search nothing."""

    @field_validator("metric")
    @classmethod
    def _metric_fits_the_task(cls, metric: MetricSection, info: ValidationInfo) -> MetricSection:
        task = info.data["data"].task if "data" in info.data else "coreference"
        given = metric.model_fields_set
        inapplicable = {"pairs": {"match", "zeros"}, "table": {"match", "zeros", "singletons"}}
        for key in sorted(given & inapplicable.get(task, set())):
            raise ValueError(f'{key} does not apply to the task "{task}". Remove it.')
        return metric
