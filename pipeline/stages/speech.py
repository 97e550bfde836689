"""TranscribeVideos: stores what is said in each video."""

from functools import partial

from extractors.speech.finding import cached_transcript, transcript_in_file, transcript_in_media
from extractors.speech.transcript import Transcript
from extractors.support.checksums import key_of
from extractors.support.errors import group_by_cause
from extractors.support.progress import log
from pipeline.config import PlaceConfig
from pipeline.execution.claims import write_missing
from pipeline.plans.speech import SpeechPlan
from pipeline.store.artifacts import Artifact
from pipeline.store.locks import locked


def read_transcript(artifact: Artifact) -> Transcript:
    with artifact.read() as file:
        return Transcript.from_json(file["transcript"].asstr()[()])


def transcribe_videos(plan: SpeechPlan) -> None:
    """Store as many of the missing transcripts as nobody else takes first."""
    write_missing(plan, plan.wanted, "Transcribe", partial(_transcribe, plan))


def collect_transcripts(plan: SpeechPlan) -> None:
    """Write the index, once every worker has finished, and say what is wrong with any video's speech."""
    files, notes = plan.transcripts, []
    with locked(files.root, files.index.path):
        for video, cause in plan.unheard.items():
            if not files[video].exists():
                _write(files[video], Transcript(notes=(cause,)), "")
        keys = []
        for video in files.items:
            transcript = read_transcript(files[video])
            keys.append(key_of(transcript.cues) if transcript.cues else "")
            notes += [f"{video}: {note}" for note in transcript.notes]
        with files.write_index() as file:
            file["cues"], file.attrs["notes"] = keys, "\n".join(group_by_cause(notes))


def log_notes(plan: SpeechPlan) -> None:
    """Say which videos have damaged sound or subtitles, or could not be transcribed."""
    if plan.transcripts.index.verify_or_quarantine():
        with plan.transcripts.index.read() as file:
            if notes := file.attrs["notes"]:
                log(notes)


def _transcribe(plan: SpeechPlan, video: str) -> None:
    ledger, source = plan.context.ledger, plan.sources.by_video[video]
    transcript, digest = Transcript(), ""
    if file := plan.transcript_files.get(video):
        with ledger.unchanged(file):
            transcript, digest = transcript_in_file(file), plan.wanted.items[video]
    elif plan.has_sound and source.path:
        with ledger.unchanged(source.path):
            share, digest = plan.config(PlaceConfig).cpu_share, source.digest
            transcript = cached_transcript(digest, plan.whisper_identity) or transcript_in_media(
                source.path, plan.whisper, share
            )
    _write(plan.wanted[video], transcript, digest)


def _write(artifact: Artifact, transcript: Transcript, source: str) -> None:
    """Store a transcript. The digest of its `source` tells `gc` whether it can be made again."""
    with artifact.write() as file:
        file["transcript"], file.attrs["source"] = transcript.to_json(), source
