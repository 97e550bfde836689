from pathlib import Path

from setuptools import find_packages, setup

PACKAGES = ["extractors", "grounding", "pipeline", "tasks"]

setup(
    name="paraground",
    version="0.1.0",
    description="Video paragraph grounding: find when each sentence of a paragraph happens",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11,<3.14",
    packages=find_packages(include=[*PACKAGES, *(f"{name}.*" for name in PACKAGES)]),
    package_data={"pipeline.results.pages": ["*.css", "*.html", "*.js"]},
    # Each upper bound is the next major version. constraints.txt has the exact versions that are tested.
    install_requires=[
        "av>=19,<20",
        "beautifulsoup4>=4.13,<5",
        "filelock>=3.13,<5",
        "ftfy>=6,<7",
        "gensim>=4.4,<5",
        "h5py>=3.11,<4",
        "huggingface_hub>=2,<3",
        "jinja2>=3.1,<4",
        "luigi>=3.8,<4",
        "matplotlib>=3.9,<4",
        "numpy>=2,<3",
        "open_clip_torch>=4.3,<5",
        "openpyxl>=3.1,<4",
        "py3langid>=0.4,<1",
        "pycld2>=0.42,<1",
        "requests>=2.31,<3",
        "safetensors>=0.4,<1",
        "scipy>=1.13,<2",
        "spacy>=3.8,<4",
        "tabulate>=0.10,<1",
        "tensorboard>=2.17,<3",
        "timm>=1.0.20,<2",
        "tokenizers>=0.23,<0.24",
        "torch>=2.11,<3",
        "torchvision>=0.26,<1",
        "tqdm>=4.66,<5",
        "transformers>=5.27,<6",
    ],
    extras_require={
        "decord": ["decord==0.6.0; platform_machine in 'x86_64 AMD64'"],
        "pytorchvideo": ["pytorchvideo==0.1.5"],
        "serve": ["gradio>=6,<7"],
        "slurm": ["submitit>=1.5,<2"],
        "test": [
            "build",
            "hypothesis",
            "playwright",
            "psutil",
            "pytest",
            "pytest-xdist",
            "sentencepiece",
            "setuptools>=70.1",
        ],
        "lint": ["import-linter", "mypy", "ruff", "types-requests", "types-tabulate", "types-tqdm"],
    },
    entry_points={"console_scripts": ["paraground = pipeline.commands.main:main"]},
)
