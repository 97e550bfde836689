"""Writes the answers of a search in the formats of `paraground ground`, and cuts them out as clips."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from extractors.support.atomic import write_text
from extractors.support.errors import InputError, raise_together, reporting_errors
from extractors.support.progress import log
from extractors.support.text_files import one_line
from grounding.found import Found
from grounding.moments import Moment
from pipeline.csv_files import format_table
from pipeline.results.export_paths import ExportPaths
from pipeline.results.exports import FORMATS, ExportConfig, GroundedVideo
from pipeline.results.grounded_video import source_of
from pipeline.results.tables import Cell, Spread, Table

COLUMNS = ("index", "sentence", "rank", "video", "start", "end", "confidence")


@dataclass(frozen=True)
class Results:
    queries: Sequence[Sequence[str]]  # the sentences of each
    found: Sequence[Found]
    caveats: Sequence[str]

    def answers(self, index: int) -> list[Found]:
        return [moment for moment in self.found if moment.index == index]

    def nothing_fits(self, index: int) -> str:
        """Return a note if even the best answer to a query is unlikely, and otherwise an empty string."""
        if not (answers := self.answers(index)):
            return f"NOTHING FITS query {index + 1}: no video seems to show its sentences in this order."
        if answers[0].unlikely:
            return f"NOTHING FITS query {index + 1}: even the nearest moments probably do not show it."
        return ""

    @property
    def notes(self) -> list[str]:
        return [*self.caveats, *filter(None, map(self.nothing_fits, range(len(self.queries))))]

    def as_table(self) -> str:
        parts = ["\n".join(self.caveats)] if self.caveats else []
        for index, sentences in enumerate(self.queries):
            columns = ["", "Video", "Start", "End", "Confidence", *(["Sentence"] if sentences[1:] else [])]
            rows = [_table_row(moment)[: len(columns)] for moment in self.answers(index)]
            if any(moment.said for moment in self.answers(index)):
                columns.append("Rests on")
                rows = [[*row, source_of(moment.said)] for row, moment in zip(rows, self.answers(index))]
            title = " ".join(sentences)
            lines = [Table(title, columns, rows).text() if rows else title, self.nothing_fits(index)]
            parts.append("\n".join(filter(None, lines)))
        return "\n\n".join(parts) + "\n"

    def as_json(self) -> str:
        queries = [
            {"sentences": text, "fits": not self.nothing_fits(n), "moments": list(map(_row, self.answers(n)))}
            for n, text in enumerate(self.queries)
        ]
        return json.dumps({"caveats": self.notes, "queries": queries}, indent=2, ensure_ascii=False) + "\n"

    def as_csv(self) -> str:
        caveats = [" ".join(self.caveats)] if self.caveats else []
        columns = [*COLUMNS, *(["said"] if any(moment.said for moment in self.found) else [])]
        rows = ([*(row.get(name, "") for name in columns), *caveats] for row in map(_row, self.found))
        return format_table([*columns, *(["caveats"] if caveats else [])], rows)


def _row(moment: Found) -> dict[str, Any]:
    row = {
        name: round(v, 3) if isinstance(v, float) else v
        for name, v in asdict(moment).items()
        if v is not None
    }
    return row | {"confidence": round(moment.confidence, 5)}


def _table_row(moment: Found) -> list[Cell]:
    times = Spread(moment.start), Spread(moment.end)
    if moment.part:
        return ["", "", *times, "", moment.sentence]
    return [str(moment.rank), one_line(moment.video), *times, Spread(moment.confidence), moment.sentence]


class Writer:
    """Making one raises what is wrong with the options, so make it before the search."""

    def __init__(self, config: ExportConfig) -> None:
        self.config, self.format = config, ExportPaths(config, [], True).format
        if self.format.shortest_chapter:
            raise InputError(
                f"--format {config.format}: chapters cover one whole video, and a search finds moments. "
                "Use `paraground ground` on the video that it finds"
            )
        ExportPaths(config, [], True).check(0, 0, [])

    def write(self, results: Results, videos: Mapping[str, Path] | None, inputs: Sequence[Path]) -> None:
        """`videos` is None for ready features. `inputs` are other files that must not be replaced."""
        config = self.config
        if videos is None and (config.clips or self.format.needs_video):
            option = "--clips" if config.clips else f"The {self.format.title} format"
            raise InputError(f"{option} needs videos, not features")
        by_video = _by_video(results, videos or {})
        paths = ExportPaths(config, list(by_video), True)
        paths.check_files(
            self._files(paths, by_video), [*inputs, *(v.path for v in by_video.values() if v.path)]
        )
        if config.output or self.format is FORMATS["csv"]:
            for note in results.notes:
                log(note)
        if (config.clips or self.format.one_video) and len(results.notes) > len(results.caveats):
            log("No clips, subtitles or edits are made for a query that nothing fits.")
        if not self.format.one_video:
            text = {".txt": results.as_table, ".json": results.as_json, ".csv": results.as_csv}
            answer = text[self.format.extension]()
            write_text(paths.output(), answer) if config.output else sys.stdout.write(answer)
        errors: list[InputError] = []
        for name, video in by_video.items():
            with reporting_errors(errors.append):
                self._write_video(paths, name, video, results.caveats)
        raise_together(errors, "videos failed")

    def _files(self, paths: ExportPaths, by_video: Mapping[str, GroundedVideo]) -> list[Path]:
        files = paths.outputs()
        for name, video in by_video.items() if self.config.clips else ():
            files += [paths.clip(name, moment.index, moment.rank) for moment in video.moments]
        return files

    def _write_video(self, paths: ExportPaths, name: str, video: GroundedVideo, notes: Sequence[str]) -> None:
        if self.format.one_video:  # such a file takes only moments of the first rank, and needs all here
            cues = [replace(moment, index=n, rank=1) for n, moment in enumerate(video.moments)]
            write_text(paths.output(name), self.format.render([replace(video, moments=cues)], notes))
        if self.config.clips and video.path:
            from extractors.video.cutting import cut

            spans = {paths.clip(name, m.index, m.rank): (m.start, m.end) for m in video.moments}
            cut(video.path, spans, " ".join(notes))


def _by_video(results: Results, paths: Mapping[str, Path]) -> dict[str, GroundedVideo]:
    """Group the answers to the queries that something fits. Sentences are numbered through all queries."""
    moments: dict[str, list[Moment]] = {}
    first = 0
    for index, sentences in enumerate(results.queries):
        for m in () if results.nothing_fits(index) else results.answers(index):
            moment = Moment(first + m.part, m.sentence, m.rank, m.start, m.end, m.confidence, None)
            moments.setdefault(m.video, []).append(moment)
        first += len(sentences)
    durations = {moment.video: moment.duration for moment in results.found}
    return {v: GroundedVideo(one_line(v), durations[v], found, paths.get(v)) for v, found in moments.items()}
