"""Writes the layer's generated files: `./dev python -m tests.native.vulkan.generator`."""

from tests.native.vulkan.generator.files import FOLDER, files

for name, text in files().items():
    (FOLDER / name).write_text(text, encoding="utf-8")
