"""`MetaSearchCV`: a scikit-learn search estimator that runs any strategy."""

import copy
import math
import os
import warnings
from contextlib import closing
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from joblib import effective_n_jobs
from sklearn.callback import with_callbacks
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import get_tags

from metaopt.errors import UserError, notify
from metaopt.execution.threads import Threads
from metaopt.optimization import run_plan
from metaopt.report.progress import SearchProgress
from metaopt.search import Result, SearchStrategy, Trial
from metaopt.search.batch import BatchRunner
from metaopt.search.history import History
from metaopt.search.jobs import LOST_WORKERS, Job, timeout_error
from metaopt.search.listener import Listener, Listeners
from metaopt.search.plan import MAX_MEMBERS, Racing
from metaopt.search.racing import DROPPED
from metaopt.search.strategy import Select
from metaopt.searchcv.callbacks import Callbacks
from metaopt.searchcv.model import EstimatorModel
from metaopt.searchcv.planning import plan_of, scorers_by_name
from metaopt.searchcv.problem import EstimatorPlan
from metaopt.searchcv.results import cv_results


class MetaSearchCV(BaseSearchCV):
    """Search an estimator's parameters with any strategy. It is used like `GridSearchCV`.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    space : dict or list of dicts, optional
        For each parameter's name: a list of any objects, a distribution of SciPy or Optuna, or a
        `Choice`, `Integer` or `Real`. By default, the usual space of a known learner.
    strategy : str or SearchStrategy
        The search algorithm, or its name.
    scoring, cv, error_score, return_train_score
        As for `GridSearchCV`.
    refit : bool, str or callable
        As for `GridSearchCV`. Of several scores the strategy maximises the one that it names, or
        else the first.
    max_trials, max_seconds, max_trial_seconds, racing, max_members, history, client
        As for `optimize`.
    select : {"best", "highest", "robust", "blend"}, optional
        What becomes `best_estimator_`. By default the strategy's choice, but "best" if the scorer
        might need more of an estimator than its predictions. Here "best" and "highest" are the
        same: the winner need not lead the start clearly.
    tune_decoding : bool, optional
        Let each trial choose a classifier's threshold, or its class offsets, without a new fit.
        Its default is found like that of `select`.
    select_columns : bool, optional
        Let the strategy drop columns of `X`. By default only if its `groups` were set to include
        "features", or if it has nothing else to search.
    random_state : int or RandomState, optional
        Seeds the strategy, and every part of the estimator whose own `random_state` is None.
    n_jobs : int, optional
        The number of fits to run at once, in joblib's processes. By default one; -1 uses all cores.
    out : path, optional
        A folder for the journal and the tables. The same search then resumes.
    tracking : bool or str
        True or the name of an experiment, to log to MLflow.
    verbose : int
        Above 0, show a progress bar.

    Attributes
    ----------
    cv_results_ : dict
        As for `GridSearchCV`, with a row for each trial that was scored on `cv`. Where the search
        varied them, it also has `threshold`, `offsets`, `rule`, `dropped_columns`, `negatives` and
        `weight_steps`.
    best_index_, best_params_, best_score_
        The winning trial's row, parameters and mean score. That score is optimistic.
    best_estimator_ : estimator
        A fitted copy of `estimator`. If columns were dropped, it is the last step of a pipeline.
        A blend, or a classifier with a tuned threshold, is a `BlendClassifier` or `BlendRegressor`.
    expected_score_ : float
        The score to expect on unseen data, corrected for the search. It is NaN unless at least
        three splits score different rows.
    members_ : list of (dict, float)
        The parameters and the weight of each estimator in `best_estimator_`.
    support_ : ndarray of bool
        If columns could be dropped: those that the winner, or the heaviest member, keeps.
    sample_weight_ : ndarray or None
        The weights by which `mmst` or `downsample` multiplied that estimator's training rows.
    result_ : Result
        All trials, the strategy's tables, and the interval of the expected score.
    scorer_, n_splits_, refit_time_, multimetric_, classes_, n_features_in_, feature_names_in_
        As for `GridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> search = MetaSearchCV(SVC(), {"C": [0.01, 10]}, strategy="grid")
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'C': 10}
    """

    def __init__(
        self,
        estimator: Any,
        space: Any = None,
        *,
        strategy: SearchStrategy | str = "auto",
        scoring: Any = None,
        cv: Any = None,
        refit: Any = True,
        max_trials: int | None = None,
        max_seconds: float | None = None,
        max_trial_seconds: float | None = None,
        racing: Racing = False,
        select: Select | None = None,
        max_members: int = MAX_MEMBERS,
        tune_decoding: bool | None = None,
        select_columns: bool | None = None,
        history: History | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        client: Any = None,
        out: str | os.PathLike[str] | None = None,
        tracking: bool | str = False,
        verbose: int = 0,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator, self.space, self.strategy = estimator, space, strategy
        self.scoring, self.cv, self.refit = scoring, cv, refit
        self.max_trials, self.max_seconds = max_trials, max_seconds
        self.max_trial_seconds, self.racing = max_trial_seconds, racing
        self.select, self.max_members, self.tune_decoding = select, max_members, tune_decoding
        self.select_columns, self.history, self.random_state = select_columns, history, random_state
        self.n_jobs, self.client, self.out, self.tracking = n_jobs, client, out, tracking
        self.verbose, self.error_score = verbose, error_score
        self.return_train_score = return_train_score

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, and then fit the selected model on all the data.

        Parameters
        ----------
        X, y
            Whatever the estimator takes.
        **params
            `groups` for the splitter, and keywords for the estimator's `fit`. They are divided
            among the folds and routed as in `GridSearchCV`.

        Returns
        -------
        MetaSearchCV
            This search, fitted.
        """
        if not hasattr(self.estimator, "fit") or isinstance(self.estimator, type):
            raise UserError(
                f"MetaSearchCV needs an estimator such as SVC(), not {self.estimator!r:.60}."
            )
        context = self._init_callback_context(max_subtasks=None, sequential_subtasks=False)
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        routed = self._get_routed_params_for_fit(params)
        plan = plan_of(self, X, y, routed, Callbacks(self, context))
        problem = plan.problem
        with closing(problem.settings.processes):
            result = run_plan(
                plan,
                jobs=effective_n_jobs(self.n_jobs),
                client=self.client,
                test=None,
                assess=False,
                out=self.out,
                name=f"{problem.learner.name} {plan.strategy.name} seed {plan.seed}",
                tracking=self.tracking,
                progress=self._listener,
                limit_threads=False,  # joblib shares out the cores, as it does for GridSearchCV
            )
        if not plan.splits.can_validate:
            result = replace(result, expected=None, why_no_expected="cv scores its training rows")
        self._warn(plan, result)
        for stale in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, stale)
        self.result_, self.n_splits_ = result, len(problem.cv)
        self.scorer_ = scorers_by_name(self) or problem.metric.scorer
        self.multimetric_ = bool(problem.metric.keys)
        self._keep_winner(plan, result)
        context.call_on_fit_task_end(estimator=self, X=X, y=y)
        return self

    def __sklearn_tags__(self) -> Any:
        tags, own = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.target_tags.multi_output = own.target_tags.multi_output
        tags.input_tags.allow_nan = own.input_tags.allow_nan
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A Dask client cannot be pickled, so its address stands in for it."""
        state = dict(super().__getstate__())
        if hasattr(self.client, "scheduler"):
            state["client"] = self.client.scheduler and self.client.scheduler.address
        return state

    def __sklearn_clone__(self) -> Self:
        fresh = super(MetaSearchCV, copy.copy(self)).__sklearn_clone__()
        fresh.client = self.client
        return cast(Self, fresh)

    def _listener(self, plan: Any, name: str) -> Listener:
        listeners: list[Listener] = [SearchProgress(plan, name)] if self.verbose else []
        if self.error_score == "raise" and self.max_trial_seconds:
            listeners.append(_RaiseHere(plan))
        return Listeners(listeners)

    def _keep_winner(self, plan: EstimatorPlan, result: Result) -> None:
        problem, trials = plan.problem, _on_cv(plan, result)
        self.cv_results_ = table = cv_results(problem, trials)
        key = (*problem.metric.keys, "score")[0]
        index = own = [trial.candidate for trial in trials].index(result.best.candidate)
        if callable(self.refit):
            index = self.refit(table)
            if not (isinstance(index, Integral) and 0 <= int(index) < len(trials)):
                raise UserError(f"refit returned {index!r}, which is no row of cv_results_.")
        elif plan.strategy.is_exhaustive and plan.selection == "best":
            index = table[f"rank_test_{key}"].argmin()  # a tie may turn on the order of summing
        self.best_index_, self.best_params_ = int(index), table["params"][index]
        self.best_score_ = float(table[f"mean_test_{key}"][index])
        is_own = math.isclose(self.best_score_, table[f"mean_test_{key}"][own])
        self.expected_score_ = result.expected.score if result.expected and is_own else math.nan

        model, members = cast(EstimatorModel, result.model), result.members
        if index != own or callable(self.refit):
            problem.settings = replace(problem.settings, refit=bool(self.refit))
            model = problem.trainer(plan.seed).model(trials[index].candidate, problem.task.training)
            members = ((trials[index], 1.0),)
        self.members_ = [(problem.learner.params(t.candidate.values), w) for t, w in members]
        if features := model.values.group("features"):
            self.support_ = np.array(list(features.values()), bool)
        if self.refit:
            self.best_estimator_, self.sample_weight_ = model.estimator, model.sample_weight
            self.refit_time_ = sum(cast(Any, m).seconds for m, _ in model.members or [(model, 1)])
            if hasattr(model.estimator, "feature_names_in_"):
                self.feature_names_in_ = model.estimator.feature_names_in_

    def _warn(self, plan: EstimatorPlan, result: Result) -> None:
        if errors := [t.error for t in result.trials if t.error not in (None, DROPPED)]:
            warnings.warn(
                f"{len(errors)} of {len(result.trials)} trials failed, and score nan. Set "
                f'error_score="raise" to debug them. The cause of the first: {errors[0]}',
                FitFailedWarning,
                stacklevel=3,
            )
        if self.space is None and not plan.problem.learner.space and len(result.trials) == 1:
            notify(
                f"{plan.problem.learner.name} has no usual space. Give one, to tune its parameters."
            )


@dataclass(frozen=True)
class _RaiseHere(Listener):
    """Repeats a trial that failed in another process, so that its own exception is raised."""

    plan: EstimatorPlan

    def trial_ended(self, number: int, trial: Trial, best: Trial | None) -> None:
        late = timeout_error(self.plan.budget.max_trial_seconds or 0)
        if trial.error not in (None, DROPPED, LOST_WORKERS, late):
            problem = copy.copy(self.plan.problem)
            problem.settings = replace(problem.settings, is_isolated=False)
            for split in trial.on:
                list(problem.trainer(self.plan.seed).run(Job((trial.candidate,), split)))


def _on_cv(plan: EstimatorPlan, result: Result) -> list[Trial]:
    """The trials on the user's splits. A winner that was chosen on others is scored on them too."""
    problem = plan.problem
    trials = [trial for trial in result.trials if trial.on == problem.cv]
    if all(trial.candidate != result.best.candidate for trial in trials):
        trainer = problem.trainer(plan.seed)
        batches = BatchRunner(problem, trainer, Threads(trainer.run, 1))
        trials += batches.run([result.best.candidate], problem.cv)
    return trials
