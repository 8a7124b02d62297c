"""What kind of file system a folder is on."""

from functools import lru_cache
from pathlib import Path

# WAL needs memory shared between all users of a database, which none of these can give.
_NETWORK = (
    *("nfs", "lustre", "gpfs", "mmfs", "weka", "ceph", "smb", "cifs", "fuse", "macfuse", "osxfuse"),
    *("beegfs", "panfs", "gluster", "afs", "9p", "virtiofs", "vboxsf", "ocfs2", "gfs2", "pvfs2"),
    *("orangefs", "dvs", "webdav", "remote"),
)
# Where reserved space stays reserved. On a copy-on-write system such as Btrfs or ZFS, writing to
# a mapped page can find the disk full, which kills the process with SIGBUS.
_MAPPABLE = ("ext4", "xfs", "tmpfs", "overlay")


def file_system_of(folder: Path) -> str:
    """The type in the mount table, such as `ext4` or `nfs4`. The folder need not exist yet."""
    path = folder.resolve()
    if path.drive.startswith("\\\\"):
        return "remote"
    if path.exists():  # which makes an automounter mount it
        return _remembered(path, path.stat().st_dev)
    return _look_up(path)


@lru_cache(64)
def _remembered(path: Path, device: int) -> str:
    """A sweep starts many runs, and a cluster's mount table is long."""
    return _look_up(path)


def _look_up(path: Path) -> str:
    import psutil

    try:
        table = psutil.disk_partitions(all=True)
    except OSError:
        return "unknown"
    above = {str(each) for each in (path, *path.parents)}
    mounts = [mount for mount in table if mount.mountpoint in above]
    if not mounts:
        return "unknown"
    # Of several mounts on one point, the last hides the others.
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint))
    return "remote" if "remote" in mount.opts.split(",") else mount.fstype.lower()


def is_network(file_system: str) -> bool:
    return file_system.startswith(_NETWORK)


def may_write_behind(file_system: str) -> bool:
    """Whether `fsync` may only queue an upload, as on the mounts of object stores."""
    return file_system.startswith(("fuse", "macfuse", "osxfuse")) and file_system != "fuseblk"


def is_mappable(file_system: str) -> bool:
    return file_system in _MAPPABLE
