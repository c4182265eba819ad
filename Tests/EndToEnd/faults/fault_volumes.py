"""A LUKS2 volume and an ext4 file system beside a faulty disk. They lose nothing, and are put back with its images."""

import json
import os
import subprocess

from EndToEnd.faults.fault_facts import listed, named_keys
from EndToEnd.faults.fault_stages import Stage
from EndToEnd.folders.folder_rig import SEAL, is_encrypted


class Volume:
    """As small as cryptsetup allows, since every image holds a copy."""

    def __init__(self, stage):
        self.home, folder = stage.home, stage.home.scratch / "volume"
        stage.outside.append(folder)
        folder.mkdir()
        self.path, self.key_file = folder / "luks", self.home.file("the disk's own passphrase")
        self.path.write_bytes(bytes(1 << 20))
        small = ["--key-size", "256", "--luks2-keyslots-size", "256k", "--offset", "1024"]
        quick = ["--pbkdf", "pbkdf2", "--pbkdf-force-iterations", "1001"]
        self._cryptsetup("luksFormat", "-q", "--key-file", self.key_file, *small, *quick, check=True)

    def facts(self):
        header = json.loads(self._cryptsetup("luksDump", "--dump-json-metadata", check=True).stdout)
        names = [key["name"] for key in listed(self.home, "keys", "key", "ls")]
        keys = [self.home.file(self.home.run("key", "get", name, status=None).stdout) for name in names]
        return named_keys(self.home) | {
            "keyslots and tokens": (len(header["keyslots"]), len(header["tokens"])),
            "its passphrase opens it": self._is_opened_by(self.key_file),
            "the vault opens it": any(map(self._is_opened_by, keys)),
        }

    def _is_opened_by(self, file):
        words = ["open", "--test-passphrase", "--disable-external-tokens", "--key-file", file]
        return self._cryptsetup(*words).returncode == 0

    def _cryptsetup(self, *words, **options):
        return subprocess.run(["/sbin/cryptsetup", *words, self.path], capture_output=True, **options)


class FolderStage(Stage):
    """`folder` is a directory that can be encrypted. The agent's list of folders is on the faulty disk."""

    def __init__(self, home, library, new_disk):
        super().__init__(home, library)
        self.disk.folders.append(home.path / "folders")
        self.ext4 = new_disk(megabytes=1, features="encrypt,^has_journal")
        self.folder = self.ext4.directory("Private")
        self.outside.append(home.scratch / "ext4")
        self.outside[-1].mkdir()
        self.ext4.image = self.ext4.image.rename(self.outside[-1] / "image")

    def image(self):
        self._write_out()
        return super().image()

    def with_outside(self, image):
        self._write_out()
        return super().with_outside(image)

    def boot(self, image):
        """The kernel forgets the folder's key with the mount, as it would at a restart."""
        self.halt()
        self.ext4.unmount()
        super().boot(image)
        self.ext4.mount()

    def facts(self):
        folders = listed(self.home, "folders", "folder", "ls")
        return named_keys(self.home) | {
            "folders": [folder.get("state", folder) for folder in folders],
            "is encrypted and sealed": (is_encrypted(self.folder), SEAL in os.listxattr(self.folder)),
            # Without its key, an encrypted name is longer than any here.
            "files": [name if len(name) < 32 else "encrypted" for name in os.listdir(self.folder)],
        }

    def _write_out(self):
        subprocess.run(["sync", "--file-system", self.folder], check=True)
