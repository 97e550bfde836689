"""The keys of each video's transcript."""

from functools import cached_property
from pathlib import Path

from extractors.config import SpeechConfig
from extractors.speech.finding import VERSION, is_transcript_file
from extractors.speech.whisper_files import whisper_identity
from extractors.support.checksums import key_of
from pipeline.datasets.transcripts import find_transcripts
from pipeline.plans.context import Context, Plan
from pipeline.store.artifacts import PerVideoArtifacts, Stored
from pipeline.store.faults import Faults

_DIGEST_LENGTH = (
    32  # a key starts with this much of its source's digest, so it is found when the source is gone
)


class SpeechPlan(Plan):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.sources, self.whisper = context.sources, self.config(SpeechConfig).whisper
        self.has_sound = self.sources.kind != "features"  # whether its kind of source can have any
        self.faults = Faults(self.sources.by_video, lasting=False)  # so each command asks for Whisper anew

    @cached_property
    def transcript_files(self) -> dict[str, Path]:
        """The user's own file, for each video that has one."""
        paths = {video: source.path for video, source in self.sources.by_video.items()}
        own = {video: path for video, path in paths.items() if path and is_transcript_file(path)}
        return find_transcripts(self.context.library, paths, beside=self.has_sound) | own

    @cached_property
    def whisper_identity(self) -> str:
        return whisper_identity(self.whisper, self.context.ledger.digest)

    @cached_property
    def wanted(self) -> PerVideoArtifacts:
        """The transcripts that the videos should have. Those of videos with no source are empty."""
        digests = self.context.ledger.digests(list(self.transcript_files.values()))
        keys, listener = {}, key_of(self.whisper_identity)
        for video, source in self.sources.by_video.items():
            if file := self.transcript_files.get(video):
                keys[video] = digests[file][:_DIGEST_LENGTH]
            elif not self.has_sound:
                keys[video] = _empty_key("")
            elif source.path:
                keys[video] = source.digest[:_DIGEST_LENGTH] + listener
            else:
                keys[video] = self._stored_key(source.digest[:_DIGEST_LENGTH], listener)
        return self._artifacts(keys)

    @cached_property
    def unheard(self) -> dict[str, str]:
        """Why each video has no transcript in this command, though it may have speech."""
        return self.faults.of(self.wanted)

    @cached_property
    def transcripts(self) -> PerVideoArtifacts:
        """Every video's transcript. For one that is `unheard`, an empty one with another key stands in."""
        return self._artifacts(
            {**self.wanted.items, **{v: _empty_key(why) for v, why in self.unheard.items()}}
        )

    @cached_property
    def spoken(self) -> dict[str, str]:
        """A key of the cues of each video in which something is said.

        Until the transcripts are made, that is taken to be every video.
        """
        if not self.transcripts.index.verify_or_quarantine():
            return dict(self.transcripts.items)
        with self.transcripts.index.read() as file:
            return {
                video: key for video, key in zip(file["videos"].asstr()[()], file["cues"].asstr()[()]) if key
            }

    def pending(self, files: PerVideoArtifacts) -> list[str]:
        """Return the videos that still need their file. Of several copies, one that is at hand is taken."""
        at_hand = {key: video for video, key in files.items.items() if self.sources.by_video[video].path}
        missing = files.without(self.faults.of(files)).missing()
        return [at_hand.get(files.items[video], video) for video in missing]

    def artifacts_in_use(self) -> list[Stored]:
        return [self.transcripts]

    def _stored_key(self, digest: str, listener: str) -> str:
        """Return the key of what is stored of a file that is gone, even if another Whisper made that."""
        stored = self._stored_keys.get(digest, [_empty_key("")])
        return digest + listener if digest + listener in stored else stored[0]

    @cached_property
    def _stored_keys(self) -> dict[str, list[str]]:
        by_digest: dict[str, list[str]] = {}
        for path in sorted(self._artifacts({}).folder.glob("*.h5")):
            by_digest.setdefault(path.stem[:_DIGEST_LENGTH], []).append(path.stem)
        return by_digest

    def _artifacts(self, keys: dict[str, str]) -> PerVideoArtifacts:
        return self.store.per_video("transcripts", {"version": VERSION}, keys)


def _empty_key(note: str) -> str:
    return key_of(["no transcript", note])
