"""MkDocs hooks that add the pages of experiments/ to the site, although they are outside docs/."""

from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for page in sorted(ROOT.glob("experiments/**/*.md")):
        path = page.relative_to(ROOT).as_posix()
        files.append(File(path, str(ROOT), config.site_dir, config.use_directory_urls))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Adjust the links: experiments/ is beside docs/ in the repository, but inside the site."""
    return markdown.replace("../experiments/", "experiments/").replace("../docs/", "../")
