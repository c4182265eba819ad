"""A mount namespace for one test, which the test itself and all that it starts are in."""

import contextlib
import ctypes
import os
import subprocess

from EndToEnd.support.harness import need_root

CLONE_NEWNS = 0x20000
libc = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def private_mounts():
    need_root("mount disks of its own")
    folder = os.getcwd()
    with open("/proc/thread-self/ns/mnt") as former:
        assert libc.unshare(CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
        try:
            subprocess.run(["mount", "-n", "--make-rprivate", "/"], check=True)
            yield
        finally:
            assert libc.setns(former.fileno(), CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
            os.chdir(folder)
