"""What a farm's files hold once unpacked. A search of their raw bytes would find no secret."""

import io
import zipfile

from deskfarm.core.records import Attempt
from deskfarm.store.packs import Head


def unpacked(path):
    data = path.read_bytes()
    if path.suffix == ".pack":
        head = Head.of(data, str(path))
        blobs = [
            entry.blob(digest, data[head.record_end + entry.start :][: entry.size])
            for entry in head.index.blocks
            for digest in entry.digests
        ]
        return b"\n".join([head.record(Attempt).to_bytes(), *blobs])
    if path.name == "index.zip":
        with zipfile.ZipFile(io.BytesIO(data)) as index:
            return b"\n".join(map(index.read, index.namelist()))
    return data
