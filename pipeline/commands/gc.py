"""`paraground gc`: show what takes up space in a store, and remove what is not needed."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import dataclass

from extractors.support.progress import format_size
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
    from pipeline.results.tables import Table
    from pipeline.store.cleaning import LITTER, ONLY_COPY, REMOVED_BY, UNUSED, clean

    store, remove = chosen_store(arguments), CleanConfig.pick(vars(arguments)).remove
    usage, uses = clean(store, remove), (ONLY_COPY, UNUSED, LITTER)
    total = sum(usage.sizes.values(), Counter[str]())
    folders = [(folder, count, usage.sizes[folder]) for folder, count in usage.files.items()]
    rows = [
        [
            folder,
            f"{count:,}",
            format_size(sizes.total()),
            *(format_size(sizes[use]) if sizes[use] else "" for use in uses),
        ]
        for folder, count, sizes in [*folders, ("All", usage.files.total(), total)]
    ]
    title, notes = str(store), []
    if usage.running_commands:
        notes.append(f"Commands running: {usage.running_commands:,}. What they use is kept.")
    if removed := REMOVED_BY[remove]:
        title += ", before the removal"
        notes.append(
            f"Removed {len(usage.removed):,} files, {format_size(sum(total[use] for use in removed))}."
        )
    else:
        notes.append(
            "Nothing was removed: give --remove litter, or --remove unused. What has lost its source stays."
        )
    print(Table(title, ["Stage", "Files", "Size", *uses], rows, notes).text())
