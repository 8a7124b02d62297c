from tests.programs import python, stored_rows


def test_the_main_path_needs_nothing_that_only_posix_has(folder):
    """Stepwell is imported as if on Windows, with a stand-in for `msvcrt`."""
    python("""
        import fcntl, os, sys, types
        import orjson, pluggy, psutil, pyarrow.parquet, sqlite3, subprocess, concurrent.futures

        def locking(descriptor, mode, size, flock=fcntl.flock):
            try:
                flock(descriptor, 2 | 4)
            except BlockingIOError:
                raise PermissionError from None

        sys.modules["msvcrt"] = types.SimpleNamespace(locking=locking, LK_NBLCK=2)
        sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios"]))
        for name in "fork register_at_fork posix_fallocate pread pwrite getuid fdatasync".split():
            delattr(os, name)
        drive = types.SimpleNamespace(mountpoint="/", fstype="NTFS", opts="rw,fixed")
        psutil.disk_partitions = lambda all: [drive]
        platform, sys.platform = sys.platform, "win32"
        import stepwell
        sys.platform = platform

        run = stepwell.init("p", "r")
        run.log({"x": 1})
        assert run.flush()
        assert stepwell.Project("p").run("r").status == "running"
        run.finish()
        assert stepwell.Project("p").export("out")
    """)
    assert stored_rows(folder / "p.db") == [(0, {"x": 1})]
