"""Shows a run: as a page, as a Perfetto trace, in a terminal and in a notebook."""
