import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support.dataset_files import norb_poses, stripes, write_cifar, write_mnist, write_norb
from tests.support.pictures import write
from ticnn.experiments import datasets
from ticnn.experiments.photo_sets import split
from ticnn.types.errors import InvalidInput


def pairs(images, labels):
    return sorted((np.asarray(i).tobytes(), int(n)) for i, n in zip(images, labels, strict=True))


@pytest.mark.parametrize("form", ["bin", "pickle", "png", "idx", "idx.gz"])
def test_every_form_gives_each_image_its_label(tmp_path, form):
    shape = (1, 28) if "idx" in form else (3, 32)
    train = stripes(15, *shape)
    test = stripes(6, *shape, seed=1)
    if "idx" in form:
        write_mnist(tmp_path / "unpacked", train, test, ending=form[3:])
    else:
        write_cifar(tmp_path / "unpacked", train, test, form)
    loaded = datasets.load(tmp_path)
    assert loaded.name == ("mnist" if "idx" in form else "cifar10")
    assert pairs(loaded.train.images, loaded.train.labels) == pairs(*train)
    assert pairs(loaded.test.images, loaded.test.labels) == pairs(*test)
    fewer = datasets.load(tmp_path / "unpacked", 4, 2)
    assert torch.equal(fewer.train.images, loaded.train.images[:4])
    assert (len(fewer.test), fewer.digest() == loaded.digest()) == (2, False)


def test_small_norb_is_reduced_and_keeps_27_poses_of_each_toy(tmp_path):
    poses = norb_poses()
    stereo = np.zeros((len(poses), 2, 96, 96), np.uint8)
    stereo[:, 0, :3, :9] = poses[:, None, 1:].repeat(3, axis=2)  # each pair shows its own pose
    stereo[:, 1, 3:6, 0] = 90
    loaded = datasets.load(write_norb(tmp_path / "norb", stereo, poses[:, 3] % 5, poses))
    train = loaded.train
    assert (loaded.name, train.images.shape) == ("norb", (972, 2, 32, 32))
    assert train.images[:, 1, 1, 0].unique().tolist() == [30]
    assert torch.equal(train.labels, train.images[:, 0, 0, 2].long() % 5)
    kept = train.images[train.few][:, 0, 0, :3].tolist()
    assert sorted(kept) == norb_poses((2, 4, 6), (10, 18, 24), (1, 3, 5))[:, 1:].tolist()


def test_the_real_digits(data):
    digits = datasets.load(data / "mnist")
    assert (digits.train.images.shape, len(digits.test)) == ((60_000, 1, 28, 28), 10_000)
    ink = [digits.test.images[digits.test.labels == n].float().mean() for n in range(10)]
    assert np.argmin(ink) == 1


@pytest.mark.parametrize("ending", ["", ".gz"])
@pytest.mark.parametrize("keep", [0, 10, -5])
def test_a_cut_download_is_named(tmp_path, ending, keep):
    folder = write_mnist(tmp_path / "mnist", stripes(9, 1, 28), stripes(3, 1, 28), ending=ending)
    file = folder / f"t10k-images-idx3-ubyte{ending}"
    file.write_bytes(file.read_bytes()[:keep])
    with pytest.raises(InvalidInput, match=r"t10k-images.* is damaged"):
        datasets.load(folder)
    file.unlink()
    with pytest.raises(InvalidInput, match="lacks t10k-images"):
        datasets.load(folder)


def test_a_pickle_may_hold_only_arrays(tmp_path):
    folder = write_cifar(tmp_path / "cifar", stripes(5, 3, 32), stripes(3, 3, 32), "pickle")
    (folder / "test_batch").write_bytes(pickle.dumps({"data": Path("x"), "labels": []}))
    with pytest.raises(InvalidInput, match="holds a pathlib"):
        datasets.load(folder)


def test_class_folders_are_divided_class_by_class(tmp_path):
    write(
        tmp_path,
        {f"{name}/{n}.jpg": 0 for name, size in (("a", 10), ("b", 20)) for n in range(size)},
    )
    training, testing = split(tmp_path)
    assert sorted(training.chosen + testing.chosen) == list(range(30))
    assert np.bincount([testing.labels[index] for index in testing.chosen]).tolist() == [3, 6]


def test_a_class_keeps_its_number_in_a_test_folder_that_lacks_others(tmp_path):
    write(tmp_path, {"train/a/1.jpg": 0, "train/b/1.jpg": 1, "val/b/1.jpg": 2, "val/b/2.jpg": 3})
    write(tmp_path, {"val/b/broken.jpg": b"", "train/.DS_Store/x": b""})
    pictures, labels = next(split(tmp_path)[1].for_testing(64, "RTS"))
    assert (pictures.shape, labels.tolist()) == ((2, 3, 64, 64), [1, 1])
    write(tmp_path, {"val/c/1.jpg": 0})
    with pytest.raises(InvalidInput, match="not in the folder of a class"):
        split(tmp_path)
