"""Turns videos and sentences into arrays: decoding, backbones, PCA, tokens and word vectors."""
