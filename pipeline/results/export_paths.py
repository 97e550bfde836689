"""Where `paraground ground` writes its answers and clips, and the checks that nothing is lost by it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from extractors.support.errors import InputError, abbreviate
from pipeline.datasets.names import strip_extensions
from pipeline.results.exports import FORMATS, ExportConfig, Format

_BY_EXTENSION = {format.extension: format for format in FORMATS.values() if not format.shortest_chapter}


@dataclass(frozen=True)
class ExportPaths:
    """The files of one command. They are named after the video and the sentence's number, never its text."""

    config: ExportConfig
    videos: Sequence[str]
    from_folder: bool  # whether the user gave a folder of videos

    @property
    def format(self) -> Format:
        """The format that `--format` names, or else the one that the extension of `--output` implies."""
        if self.config.format != "auto":
            return FORMATS[self.config.format]
        extension = Path(self.config.output).suffix.lower() or FORMATS["table"].extension
        if extension not in _BY_EXTENSION:
            *others, last = _BY_EXTENSION
            raise InputError(
                f"--output {self.config.output}: end it in {', '.join(others)} or {last}, or give --format"
            )
        return _BY_EXTENSION[extension]

    @property
    def file_per_video(self) -> bool:
        """Whether `--output` is a folder that gets one file for each video."""
        return self.format.one_video and (self.from_folder or len(self.videos) > 1)

    def output(self, video: str = "") -> Path:
        """Return the file for the answers. The `video` matters only if each video has its own file."""
        path = Path(self.config.output).expanduser()
        return path / f"{self._stem(video)}{self.format.extension}" if self.file_per_video else path

    def clip(self, video: str, index: int, rank: int) -> Path:
        """Return the file for the clip of one answer to sentence `index`, which counts from 0."""
        ending = f"-rank{rank}" if rank > 1 else ""
        return Path(self.config.clips, f"{self._stem(video)}-{index + 1:02d}{ending}.mp4").expanduser()

    def check(self, sentences: int, ranks: int, inputs: Sequence[Path]) -> None:
        """Raise if a file cannot be written, or would replace something. Call it before reading any video."""
        answers = product(self.videos, range(sentences), range(1, ranks + 1)) if self.config.clips else ()
        self.check_files([*self.outputs(), *(self.clip(*answer) for answer in answers)], inputs)

    def outputs(self) -> list[Path]:
        """Return the files that `--output` stands for."""
        if self.file_per_video and not self.config.output:
            raise InputError(
                f"A {self.format.title} file is about one video. Give --output, a folder for one file each"
            )
        if self.file_per_video:
            return list(map(self.output, self.videos))
        return [self.output()] if self.config.output else []

    def check_files(self, files: Sequence[Path], inputs: Sequence[Path]) -> None:
        """Raise if one of `files` cannot be written, or would replace something."""
        if len(set(files)) < len(files):
            raise InputError("Two videos differ only in their extension, so their files would have one name")
        if others := [path for path in files if path.is_symlink() or (path.exists() and not path.is_file())]:
            raise InputError(f"{others[0]}: is a folder, a link or a device, not a file that can be replaced")
        if blocked := [parent for parent in {p for path in files for p in path.parents} if parent.is_file()]:
            raise InputError(f"{blocked[0]}: is a file, not a folder")
        resolved_inputs = {path.resolve() for path in inputs}
        if clashes := [path for path in files if path.resolve() in resolved_inputs]:
            raise InputError(f"{clashes[0]}: is one of the inputs, and would be replaced. Give another place")
        if not self.config.overwrite and (existing := [path for path in files if path.exists()]):
            raise InputError(f"{abbreviate(existing)}: already there. Give another place, or --overwrite")

    def _stem(self, video: str) -> str:
        """Return the video's name without extensions. Its subfolders stay, unless they lead outside."""
        keep_folders = self.from_folder and ".." not in Path(video).parts and not Path(video).is_absolute()
        return strip_extensions(video if keep_folders else Path(video).name)
