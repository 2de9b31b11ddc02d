"""A folder of results, each stored under the digest of all that it depends on."""

import hashlib
import logging
import time
from pathlib import Path
from typing import Any

from intraop.datamodel.errors import InputError
from intraop.io.atomic import PARTIAL_PREFIX, replacing
from intraop.study.codec import decode, encode

log = logging.getLogger(__name__)

_KEPT_PER_STEP = 3  # enough to switch between protocols without cleaning EEG again
_CHECKSUM_BYTES = 32
_ABANDONED_AFTER_S = 3600
# Some file systems stamp to the nearest 2 s, so a newer file may change again unseen.
_SETTLED_AFTER_S = 2.0


def digest(value: object) -> str:
    return hashlib.sha256(encode(value)).hexdigest()


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def holds(self, step: str, key: str) -> bool:
        return (self.folder / step / key).exists()

    def load(self, step: str, key: str) -> Any:
        """The stored value. Raises KeyError if there is none, or if it is damaged."""
        try:
            data = memoryview((self.folder / step / key).read_bytes())
        except FileNotFoundError:
            log.info("%s: computing, as its inputs, settings or code are new", step)
            raise KeyError(key) from None
        if hashlib.sha256(data[_CHECKSUM_BYTES:]).digest() != data[:_CHECKSUM_BYTES]:
            log.info("%s: computing, as the stored result is damaged", step)
            raise KeyError(key)
        return decode(data[_CHECKSUM_BYTES:])

    def store(self, step: str, key: str, value: object) -> None:
        data = encode(value)
        with replacing(self.folder / step / key) as partial, partial.open("wb") as file:
            file.write(hashlib.sha256(data).digest())
            file.write(data)
        self._tidy(self.folder / step)

    def file_digest(self, path: Path) -> str:
        """The file's SHA-256. The file is read again only if the file system says it changed."""
        if not path.is_file():
            raise InputError("there is no such file. Check the path.", path)
        status = path.stat()
        step = f"files/{digest(path.resolve())[:16]}"
        key = digest((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))
        try:
            return self.load(step, key)
        except KeyError:
            settled = abs(time.time() - status.st_ctime) > _SETTLED_AFTER_S
        try:
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            reason = f"it cannot be read ({error.strerror}). Check its permissions and its disk."
            raise InputError(reason, path) from error
        if settled:
            self.store(step, key, content)
        return content

    @staticmethod
    def _tidy(folder: Path) -> None:
        try:
            ages_s = {path: time.time() - path.stat().st_mtime for path in folder.iterdir()}
        except FileNotFoundError:  # another run is at work in the same folder
            return
        partial = [path for path in ages_s if path.name.startswith(PARTIAL_PREFIX)]
        whole = sorted(set(ages_s) - set(partial), key=ages_s.__getitem__)
        for path in whole[_KEPT_PER_STEP:] + [p for p in partial if ages_s[p] > _ABANDONED_AFTER_S]:
            path.unlink(missing_ok=True)
