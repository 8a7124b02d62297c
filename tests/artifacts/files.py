from pathlib import Path


def write_tree(root, files):
    for name, data in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return Path(root)


def read_tree(root):
    paths = filter(Path.is_file, Path(root).rglob("*"))
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def log_text(run, text, name="model", **options):
    return run.log_artifact(
        write_tree("source", {"w.txt": text.encode()}), name, "model", **options
    )


def blob_names(folder, project="p"):
    return {path.name for path in folder.glob(f"artifacts/{project}/blobs/sha256/*/*")}
