"""The web page on which to try a model, and its server."""

import html
import os
import signal
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from extractors.support.errors import InputError, as_input_error
from extractors.support.progress import log
from grounding.grounder import EncodedVideo, Grounder
from pipeline.datasets.names import VIDEO_SUFFIXES
from pipeline.results.exports import remark
from pipeline.results.pages import asset, render

CACHED_VIDEOS = 8  # this many uploads stay encoded, so that more queries on them are fast


def serve(grounder: Grounder, host: str, port: int) -> None:
    """Serve the page until the process is interrupted, and then remove the uploads."""
    grounder.model.require_video_encoder()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM must remove the uploads too
    with tempfile.TemporaryDirectory(prefix="paraground-") as uploads:
        # Gradio serves every file in its cache, and by default shares that cache with all other apps.
        # Its environment variables can also expose more files, or open a public tunnel.
        for name in [name for name in os.environ if name.startswith("GRADIO_")]:
            del os.environ[name]
        os.environ.update(GRADIO_TEMP_DIR=uploads, GRADIO_ANALYTICS_ENABLED="False")
        import gradio as gr

        page, fonts = _page(grounder), ["system-ui", "sans-serif"]
        with as_input_error(f"{host}:{port}", "cannot be listened on; try another --port", OSError):
            _, url, _ = page.launch(
                server_name=host,
                server_port=port,
                share=False,
                ssr_mode=False,
                quiet=True,
                prevent_thread_lock=True,
                footer_links=[],
                theme=gr.themes.Base(font=fonts, font_mono=["monospace"]),
                css=asset("serve.css"),
                head=f"<script>{asset('play.js')}{asset('serve.js')}</script>",
            )
        log(f"Serving {url} until Ctrl-C.")
        page.block_thread()


def _page(grounder: Grounder) -> Any:
    import gradio as gr

    @lru_cache(CACHED_VIDEOS)
    def prepare(upload: Path) -> tuple[EncodedVideo, Path]:
        """Return the encoded video, and a file of it that browsers can play.

        Gradio names an upload's folder after its content, so the same path always means the same video.
        """
        from extractors.video.cutting import cut, plays_in_browsers

        video, playable = grounder.encode(upload), upload
        if not plays_in_browsers(upload):
            playable = upload.with_name(f"{upload.name[:50]}.h264.mp4")
            cut(upload, {playable: (0, video.duration)})
        return video, playable

    def answer(upload: str | None, text: str, unordered: bool) -> str:
        try:
            if not upload:
                raise InputError("Drop in a video first")
            sentences = grounder.sentences(text or "")
            video, playable = prepare(Path(upload))
            moments = grounder.ground(video, sentences, unordered=unordered)
        except InputError as error:
            message = str(error).replace(f"{Path(upload).parent}{os.sep}", "") if upload else str(error)
            return f'<p class="caveat" role="alert">{html.escape(message)}</p>'
        url = f"gradio_api/file={quote(playable.as_posix())}"
        return render("moments.html", moments=moments, duration=video.duration, url=url, remark=remark)

    manifest = grounder.manifest
    with gr.Blocks(title="paraground", analytics_enabled=False) as page:
        gr.HTML(
            f"<h1>paraground</h1><p>{html.escape(f'{manifest.method}, trained on {manifest.dataset}')}</p>"
            + "".join(f'<p class="caveat">{html.escape(caveat)}</p>' for caveat in manifest.caveats)
        )
        with gr.Row():
            with gr.Column(scale=2):
                inputs = [
                    gr.File(label="Video", file_types=list(VIDEO_SUFFIXES), height=150),
                    gr.Textbox(
                        label="Paragraph", lines=5, placeholder="She opens the box. She reads the note."
                    ),
                    gr.Checkbox(label="The sentences may be in any order"),
                ]
                button = gr.Button("Find the moments", variant="primary")
            with gr.Column(scale=3):
                moments = gr.HTML(
                    "<p>Each sentence appears here. Click one to play its moment.</p>", min_height=200
                )
        button.click(answer, inputs, moments, api_name="ground")
    return page
