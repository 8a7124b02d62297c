"""Finds the git repository that holds a folder, without starting git."""

import os


def repository_of(folder: str) -> str | None:
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (parent := os.path.dirname(folder)):
            return None
        folder = parent
    return folder
