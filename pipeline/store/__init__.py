"""The folder of artifacts: what it holds, who is using it, and how it is mended and cleaned."""
