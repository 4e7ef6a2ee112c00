import gzip
import hashlib
import io
import shutil
import struct
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image

from evoact.errors import InputError
from evoact.tasks.data.cache import stored
from evoact.tasks.data.downloads import CIFAR10


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def class_folders(root, count=10, start=0, names=("cat", "dog")):
    """Red tells the images apart, and green is 100 times the class."""
    for label, name in enumerate(names):
        for index in range(start, start + count):
            save(root / name / f"{index}.png", Image.new("RGB", (6, 4), (index, 100 * label, 7)))
    return root


def idx_files(folder, compress):
    folder.mkdir()
    for split, start, count in (("train", 0, 40), ("t10k", 100, 10)):
        labels = bytes(index % 10 for index in range(count))
        pixels = b"".join(bytes([start + i, labels[i], 2, 3, 4, 5]) for i in range(count))
        files = {
            "images-idx3": struct.pack(">4I", 2051, count, 2, 3) + pixels,
            "labels-idx1": struct.pack(">2I", 2049, count) + labels,
        }
        for name, data in files.items():
            path = folder / f"{split}-{name}-ubyte{'.gz' * compress}"
            path.write_bytes(gzip.compress(data) if compress else data)
    return folder


def cifar_archive(path, names, header):
    """The red plane is the label, the green one the record's number, the blue one its batch."""
    with tarfile.open(path, "w:gz") as archive:
        for batch, name in enumerate(names):
            planes = ([i % 100 if len(header(0)) > 1 else i % 10, i, batch] for i in range(250))
            data = b"".join(header(p[0]) + bytes(np.repeat(p, 1024).tolist()) for p in planes)
            info = tarfile.TarInfo(f"batches/{name}")
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def cifar10(folder):
    names = [*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin"]
    return cifar_archive(folder / "cifar-10-binary.tar.gz", names, lambda label: bytes([label]))


def test_each_folder_is_a_class(read, tmp_path):
    root = class_folders(tmp_path / "pets")
    (root / ".DS_Store").write_text("")
    (root / "cat" / "notes.txt").write_text("")
    data = read(root)
    splits = data.train, data.val, data.test
    assert (data.shape, data.outputs, [len(s.y) for s in splits]) == ((3, 4, 6), 2, [14, 3, 3])
    assert all((split.x[:, 0, 0, 1] == 100 * split.y).all() for split in splits)
    assert data.mean == pytest.approx(data.train.x.mean((0, 1, 2)))
    assert data.std[:2] == pytest.approx(data.train.x.std((0, 1, 2))[:2])
    assert "cat/notes.txt" in data.notes[0]


@pytest.mark.parametrize("kind", ["zip", "xztar"])
def test_an_archive_reads_like_its_folder(read, contents, tmp_path, kind):
    root = class_folders(tmp_path / "pets")
    archive = shutil.make_archive(tmp_path / "pets", kind, tmp_path, "pets")
    assert contents(read(archive)) == contents(read(root))


@pytest.mark.parametrize(
    ("train", "test"), [("train", "test"), ("seg_train/seg_train", "Test set")]
)
def test_her_test_folder_is_the_test_split_and_its_labels_touch_nothing_else(
    read, contents, tmp_path, train, test
):
    for root, names in (("right", ("Cat", "dog")), ("wrong", ("dog", "cat"))):
        class_folders(tmp_path / root / train)
        class_folders(tmp_path / root / test, count=2, start=50, names=names)
    right, wrong = read(tmp_path / "right"), read(tmp_path / "wrong")
    assert sorted(right.test.x[:, 0, 0, 0]) == [50, 50, 51, 51]
    assert (right.test.x[:, 0, 0, 1] == 100 * right.test.y).all()
    assert contents(wrong, ["train", "val"]) == contents(right, ["train", "val"])


def test_a_class_may_be_called_train(read, tmp_path):
    assert read(class_folders(tmp_path / "toys", names=("car", "train"))).outputs == 2


def test_images_look_as_they_do_in_a_viewer(read, tmp_path):
    class_folders(tmp_path / "d" / "train")
    odd = tmp_path / "d" / "test" / "cat"
    save(odd / "clear.PNG", Image.new("RGBA", (6, 4), (0, 0, 0, 0)))
    save(odd / "deep.png", Image.fromarray(np.full((40, 90), 0x3000, np.uint16)))
    turned = Image.fromarray(np.repeat(np.uint8([[10], [20]]), 3, axis=0).repeat(4, axis=1))
    (exif := Image.Exif())[0x0112] = 6  # The camera was held upright.
    save(odd / "turned.png", turned, exif=exif)
    top_rows = sorted(read(tmp_path / "d").test.x[:, 0, :, 0].tolist())
    assert top_rows == [[20, 20, 20, 10, 10, 10], [0x30] * 6, [255] * 6]


def test_large_images_are_scaled_and_grey_ones_have_one_channel_unless_set(read, tmp_path):
    for index in range(20):
        save(
            tmp_path / "d" / "ab"[index % 2] / f"{index}.jpg", Image.new("L", (300, 200), 9 * index)
        )
    assert read(tmp_path / "d").shape == (1, 64, 64)
    assert read(tmp_path / "d", size=8, channels=3).shape == (3, 8, 8)


@pytest.mark.parametrize(
    ("stray", "message"),
    [
        ("train/cat/broken.jpg", "train/cat/broken.jpg is not an image"),
        ("train/loose.jpg", "train/loose.jpg is in no class's folder"),
        ("test/bird/1.jpg", "'bird' is held out, but is not in train"),
        ("extra/cat/1.jpg", "in none of the folders train, val and test"),
        ("test_batch", "pickles can run code"),
    ],
)
def test_a_stray_file_is_named(read, tmp_path, stray, message):
    class_folders(tmp_path / "d" / "train")
    (tmp_path / "d" / stray).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "d" / stray).write_text("<html>")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "d")


@pytest.mark.parametrize("compress", [False, True])
def test_idx_files_are_read_by_rows(read, tmp_path, compress):
    data = read(idx_files(tmp_path / "raw", compress), "fashion-mnist")
    assert sorted(data.test.x[..., 0].tolist())[3] == [[103, 3, 2], [3, 4, 5]]
    assert (data.train.x[:, 0, 1, 0] == data.train.y).all()
    assert len(data.train.y) + len(data.val.y) == 40


def test_cifar_reads_alike_as_an_archive_in_a_folder_or_unpacked(read, tmp_path):
    (tmp_path / "downloads").mkdir()
    shutil.unpack_archive(archive := cifar10(tmp_path / "downloads"), tmp_path / "unpacked")
    for path in (archive, archive.parent, tmp_path / "unpacked"):
        data = read(path, "cifar10")
        assert (data.train.x[:, 31, 31, 0] == data.train.y).all()
        assert set(data.test.x[..., 2].ravel()) == {5} != set(data.val.x[..., 2].ravel())


def test_cifar100_has_its_fine_labels_and_is_not_taken_for_cifar10(read, tmp_path):
    names, header = ["train.bin", "test.bin"], lambda label: bytes([label // 5, label])
    data = read(archive := cifar_archive(tmp_path / "c.tgz", names, header), "cifar100")
    assert (data.test.x[:, 0, 0, 0] == data.test.y).all()
    with pytest.raises(InputError, match="cifar10 has images of 10 classes"):
        read(archive, "cifar10")


def test_a_file_that_is_cut_short_or_missing_is_named(read, tmp_path):
    archive, images = (
        cifar10(tmp_path),
        idx_files(tmp_path / "raw", False) / "t10k-images-idx3-ubyte",
    )
    for path, given in ((archive, archive), (images, images.parent)):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(InputError, match=rf"{path.name}.* is damaged"):
            read(given)
    images.unlink()
    with pytest.raises(InputError, match="lacks the file for t10k images"):
        read(images.parent)


def test_a_download_is_checked_and_fetched_once(read, tmp_path, monkeypatch):
    archive, asked = cifar10(tmp_path), []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        published = replace(CIFAR10, address=f"http://127.0.0.1:{server.server_port}/")
        checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
        genuine = replace(published, files=((archive.name, checksum),))
        try:
            assert len(stored(genuine).dataset.test.y) == 250
            assert stored(genuine).digests and asked == [f"/{archive.name}"]
            with pytest.raises(InputError, match="its checksum is wrong"):
                stored(published)
            archive.unlink()
            with pytest.raises(InputError, match=r"404.*give their folder as --data"):
                stored(published)
        finally:
            server.shutdown()
