"""VPTR and SVPTR, by Jiang et al., CVPR 2022."""
