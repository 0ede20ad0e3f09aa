"""`metaopt model`: build and list the named resolvers."""

import sys
from typing import Annotated

from typer import Argument, Typer

from metaopt.cli.corpus import Mirror, fetch_with_credit
from metaopt.cli.options import Overwrite, keeping
from metaopt.cli.run import Jobs
from metaopt.errors import unknown_name

model = Typer(help="Build or list the named resolvers, such as en.", no_args_is_help=True)


@model.command()
def build(
    name: Annotated[str, Argument(help="en, en-large, nl or nl-large.")],
    jobs: Jobs = None,
    mirror: Mirror = None,
    overwrite: Overwrite = False,
) -> None:
    """Fetch a corpus, train a resolver on it, and keep the resolver in your cache folder."""
    from metaopt._utils.folders import corpora_folder
    from metaopt._utils.formatting import percent
    from metaopt.coreference.annotation import default_pipeline, pipeline_language
    from metaopt.optimization import optimize
    from metaopt.resolvers.named import RECIPES, file_of
    from metaopt.resolvers.recipes import problem_of

    if name not in RECIPES:
        raise unknown_name("model", name, RECIPES)
    recipe = RECIPES[name]
    # Report missing software before any download or long work.
    pipeline_language(default_pipeline(recipe.language))
    if recipe.encoder:
        import metaopt.coreference.neural  # noqa: F401
    for corpus in recipe.corpora:
        fetch_with_credit(corpus, corpora_folder(), mirror)
    print(f"Training {name} takes about {recipe.minutes} minutes on two cores.", file=sys.stderr)
    tuned = file_of(name).with_suffix(".tuned")
    result = optimize(problem_of(recipe, tuned), "threshold", jobs=jobs, tracking=False, name=name)
    with keeping(file_of(name), overwrite):
        result.model.save(file_of(name))
    tuned.unlink(missing_ok=True)
    print(
        f"CoNLL F1 is {percent(result.best.score)} on the documents that chose the threshold. "
        f"Try: metaopt resolve {name} story.txt",
        file=sys.stderr,
    )
    print(file_of(name))


@model.command("list")
def list_models() -> None:
    """Show each named resolver, its training data and licence, and whether it is built."""
    from metaopt.corpus.named import CORPORA
    from metaopt.resolvers.named import RECIPES, file_of

    for name, recipe in RECIPES.items():
        corpus, file = CORPORA[recipe.corpus], file_of(name)
        state = file if file.is_file() else f"not built (about {recipe.minutes} minutes)"
        print(f"{name}: {state}\n  Encoder: {recipe.encoder or 'none'}")
        print(f"  Data: {corpus.credit}\n  Licence: {corpus.licence}")
