"""`paraground gc`: show what takes up space in a store, and remove what is not needed."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass

from extractors.support.settings import Config, setting
from pipeline.commands._flags import add_settings, add_store, chosen_store

SUMMARY = "Show a store's disk use, and remove what is not needed"


@dataclass(frozen=True)
class CleanConfig(Config):
    remove: str = setting(
        "nothing", "What to remove; unused takes the litter too", choices=("nothing", "litter", "unused")
    )


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, CleanConfig)
    add_store(parser)


def run(arguments: Namespace) -> None:
    from pipeline.store.cleaning import clean

    print(clean(chosen_store(arguments), CleanConfig.pick(vars(arguments)).remove))
