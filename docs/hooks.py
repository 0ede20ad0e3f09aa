"""MkDocs hooks that add the pages and images of experiments/, outside docs/, to the site."""

from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]


def _experiments(*suffixes: str) -> list[str]:
    found = (file for suffix in suffixes for file in ROOT.glob(f"experiments/**/*.{suffix}"))
    paths = (file.relative_to(ROOT).as_posix() for file in found)
    return sorted(path for path in paths if "/results/" not in path)  # which a run writes


def on_config(config: MkDocsConfig) -> None:
    config.nav = [*(config.nav or []), {"Experiments": _experiments("md")}]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path in _experiments("md", "png", "svg"):
        files.append(File(path, str(ROOT), config.site_dir, config.use_directory_urls))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Adjust the links: experiments/ is beside docs/ in the repository, but inside the site."""
    return markdown.replace("../experiments/", "experiments/").replace("../docs/", "../")
