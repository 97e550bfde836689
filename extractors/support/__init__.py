"""General tools that every package uses: errors, settings, safe writes, checksums and devices."""
