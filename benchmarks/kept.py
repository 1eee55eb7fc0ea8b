"""The figures of a long run, kept so that a repeated benchmark skips it."""

import json

from bound3d_ray.store.files import list_files, read_text, write_bytes


def kept(folder, settings, measure, *arguments):
    file = f"{folder}/figures.json"
    if list_files(file) and (stored := json.loads(read_text(file)))["settings"] == settings:
        return stored
    figures = measure(*arguments) | {"settings": settings}
    write_bytes(file, json.dumps(figures).encode())
    return figures
