"""Searches an indexed folder: `Searcher.open("./videos").search("a dog catches a ball")`."""

from grounding.found import Found
from pipeline.search.searcher import Searcher

__all__ = ["Found", "Searcher"]
