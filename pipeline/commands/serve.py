"""`paraground serve`: open a web page on which to try a model."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from importlib.util import find_spec

from extractors.support.errors import InputError
from extractors.support.settings import setting
from pipeline.commands._flags import add_model, add_settings
from pipeline.config import ModelConfig

SUMMARY = "Try a model in the browser"


@dataclass(frozen=True)
class ServeConfig(ModelConfig):
    host: str = setting(
        "127.0.0.1", "Address to listen on; there is no login, so mind who can reach any other"
    )
    port: int = setting(7860, "Port to listen on", low=1, high=65535)


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, ServeConfig)
    add_model(parser)


def run(arguments: Namespace) -> None:
    config = ServeConfig.pick(vars(arguments))
    if not find_spec("gradio"):
        raise InputError("paraground serve needs Gradio: run pip install '.[serve]' in a clone")
    from grounding.grounder import Grounder
    from pipeline.web.serve import serve

    serve(Grounder.load(arguments.model, config.device, config.weights), config.host, config.port)
