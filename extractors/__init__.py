"""Pixels and words to arrays: decoding, backbones, PCA, tokens and word vectors."""
