"""Archives with the official layouts and generated images, and a local HTTP server for them."""

import io
import tarfile
import threading
import time
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice

import numpy as np
import torch
from PIL import Image

from czsl_bench import SPLITS
from czsl_datasets.standard_layout import METADATA, PAIR_LISTS

SPLITS_ARCHIVE = "compositional_split_natural.tar.gz"
ARCHIVE_NAMES = {
    "mit-states": "release_dataset.zip",
    "ut-zappos": "ut-zap50k-images.zip",
    "cgqa": "cgqa.zip",
}


def encode_image(seed, image_format="JPEG"):
    buffer = io.BytesIO()
    pixels = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), "u1")
    Image.fromarray(pixels).save(buffer, image_format)
    return buffer.getvalue()


def make_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_tar(members, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, target in links:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            archive.addfile(link)
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def make_benchmark_files(name, pair_lists, image_counts):
    """Return the split files and the images of benchmark `name`, each as contents by path."""
    rows, images = [], {}
    for split, count in zip(SPLITS, image_counts, strict=True):
        for attr, obj in islice(cycle(pair_lists[split]), count):
            index, row = len(rows), {"attr": attr, "obj": obj, "set": split}
            if name == "mit-states":
                file_name = f"{index} it's a:b?.jpg" if index % 7 else f"{index}-café.jpg"
                row["image"], member = (
                    f"{attr}_{obj}/{file_name}",
                    f"images/{attr} {obj}/{file_name}",
                )
                member = f"release_dataset/{member}"
            elif name == "ut-zappos":
                row["image"] = f"{attr}_{obj}/{index}.jpg"
                row["_image"] = f"Shoes/Clogs and Mules/Smith & Co./{index}.jpg"
                member = f"ut-zap50k-images/{row['_image']}"
            else:
                row["image"], member = f"{index}.jpg", f"images/{index}.jpg"
            rows.append(row)
            images[member] = encode_image(index)
    rows.append({"image": "none.jpg", "attr": "NA", "obj": "thing", "set": "NA"})
    metadata = io.BytesIO()
    torch.save(rows, metadata, _use_new_zipfile_serialization=name == "cgqa")
    texts = {s: "\n".join(map(" ".join, reversed(pair_lists[s]))) for s in SPLITS}
    split_files = {f"{PAIR_LISTS}/{s}_pairs.txt": text.encode() for s, text in texts.items()}
    return split_files | {METADATA: metadata.getvalue()}, images


def make_archives(name, split_files, images, prefix=""):
    """Return the archives of benchmark `name` by file name. `prefix` applies to C-GQA only."""
    if name == "cgqa":
        return {ARCHIVE_NAMES[name]: make_zip(prefix_names(prefix, split_files | images))}
    split_prefix = "ut-zap50k/" if name == "ut-zappos" else "mit-states/"
    return {
        SPLITS_ARCHIVE: make_tar(prefix_names(split_prefix, split_files)),
        ARCHIVE_NAMES[name]: make_zip(images),
    }


def prefix_names(prefix, members):
    return {prefix + name: content for name, content in members.items()}


def write_files(root, members):
    for name, content in members.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, name = self.server, self.path.removeprefix("/")
        mirror.requests.append(name)
        if name not in mirror.files:
            self.send_error(404)
            return
        content = mirror.files[name]
        self.send_response(200)
        if mirror.sends_content_length:
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        time.sleep(mirror.delay_seconds)
        self.wfile.write(content[: len(content) // 2] if name == mirror.truncated_file else content)

    def log_message(self, *_):
        pass


@contextmanager
def serve():
    """Yield a server on localhost that serves its `files` and logs each name in `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.requests = {}, []
        server.truncated_file, server.sends_content_length, server.delay_seconds = None, True, 0
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
