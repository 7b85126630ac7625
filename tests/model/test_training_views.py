"""Made views, real pairs, held-out scores, and the default model's own layers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from indexer.evaluation.truth import groups_of_files
from model.catalogue import load_model
from model.descriptor import describe
from model.layers.whitening import Whitening
from model.runtime import Compute
from model.training import cutouts, snapshots
from model.training.attention import with_attention
from model.training.augmentation import some_in_grey
from model.training.batches import Steps
from model.training.data import Photos
from model.training.descriptor_whitening import fit_whitening
from model.training.loop import train
from model.training.recipe import Recipe
from model.training.validation import split
from tests.support.pictures import encode, jpeg, pixels, view, write
from ticnn.types.errors import InvalidInput

QUICK = Recipe(steps=2, batch_size=6, view_size=64, input_size=64, keep_trained=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    files = {f"thing{seed}/{n}.jpg": view(seed, n) for seed in range(8) for n in range(2)}
    return write(tmp_path_factory.mktemp("pairs"), files)


def test_a_white_part_of_an_object_is_not_cut_away():
    shot = Image.new("RGB", (100, 100), "white")
    ImageDraw.Draw(shot).ellipse((20, 10, 79, 89), "white", "red", 5)
    cut = cutouts.cut_out(shot)
    assert cut.size == (60, 80)
    assert (cut.getpixel((30, 40)), cut.getpixel((0, 0))[3]) == ((255, 255, 255, 255), 0)
    assert cutouts.cut_out(Image.new("RGB", (100, 100), "grey")) is None
    assert cutouts.cut_out(Image.new("RGB", (100, 100), "white")) is None


@given(st.integers(0, 2**32))
def test_the_mask_of_a_snapshot_lies_on_its_subject(seed):
    rng = np.random.default_rng(seed)
    thing = snapshots.Thing(Image.new("RGBA", (60, 80), "red"))
    made = snapshots.on_table(thing, 48, Image.new("RGB", (32, 32), "blue"), rng)
    is_red = made.pixels[0] > made.pixels[2]
    assert (is_red == (made.mask[0] > 0.5)).float().mean() > 0.9
    assert 0.05 < made.mask.mean() < 0.99


@pytest.mark.parametrize("size", [(1, 1), (2, 4000), (4000, 2), (9, 9)])
@pytest.mark.parametrize("colour", ["white", "black"])
def test_a_picture_of_any_shape_gives_views(tmp_path, size, colour):
    write(tmp_path, {f"{n}.png": encode(Image.new("RGB", size, colour), "PNG") for n in range(6)})
    steps = Steps(Photos(tmp_path), replace(QUICK, view_size=32))
    for number in range(8):
        views = steps[number].views
        assert views.shape == (12, 3, 32, 32)
        assert 0 <= views.min() <= views.max() <= 1


def test_an_epoch_shows_no_photo_twice_and_takes_neighbours_together(folder):
    batches = Steps(Photos(folder), replace(QUICK, view_size=32))
    shown = torch.cat([batches[number][1][::2] for number in range(2)])
    assert len(set(shown.tolist())) == 12
    assert (shown.view(4, 3).diff() == 1).all()


def test_a_real_pair_is_two_pictures_of_one_group(tmp_path):
    colours = {"a/1.png": "red", "a/2.png": "blue", "b/1.png": "lime", "b/2.png": "lime"}
    write(tmp_path, {n: encode(Image.new("RGB", (40, 40), c), "PNG") for n, c in colours.items()})
    photos = Photos(tmp_path, groups_of_files("folders", "photos", list(colours)))
    batch = Steps(photos, QUICK)[0]
    channels = batch.views.mean(dim=(2, 3)).argmax(dim=1).view(4, 2).tolist()
    assert sorted(channels) == [[0, 2], [1, 1], [1, 1], [2, 0]]
    assert sorted(batch.targets.tolist()) == [0] * 4 + [1] * 4


def test_groups_come_from_a_table_as_a_spreadsheet_saves_it(tmp_path, caplog):
    table = tmp_path / "groups.csv"
    rows = "Name;Group\r\nshots\\a.jpg;Cup\r\nb.jpg;cup\r\ngone.jpg;cup\r\n"
    table.write_text(rows, "utf-8-sig", newline="")
    paths = ["shots/a.jpg", "snaps/b.jpg", "c.jpg"]
    assert groups_of_files(str(table), "photos", paths) == dict.fromkeys(paths[:2], "cup")
    assert "gone.jpg" in caplog.text
    with pytest.raises(InvalidInput, match="No two pictures are in one group"):
        groups_of_files("folders", "photos", paths)
    with pytest.raises(InvalidInput, match="`folders` or a CSV file"):
        groups_of_files("folder", "photos", paths)


def test_whole_groups_are_held_out_and_scored(folder, tmp_path, small_model):
    paths = [path.as_posix() for path in Photos(folder).paths]
    groups = groups_of_files("folders", "pairs", paths)
    kept, held = split(Photos(folder, groups), 0.25, seed=0)
    assert (len(kept), len(held), set(kept.groups) & set(held.groups)) == (12, 4, set())

    recipe = replace(QUICK, hold_out=0.25)
    real = train(folder, tmp_path / "real", recipe, model=small_model, groups=groups).recipe
    assert real["photos"] == 12
    assert real["held_out"] == {"queries": 2, "real": True, "before": 1, "after": 1}
    made = train(folder, tmp_path / "made", recipe, model=small_model).recipe["held_out"]
    assert (made["queries"], made["real"]) == (4 * 8, False)


def default_model_at(side, folder):
    start = replace(load_model(), input_size=side, ranges={})
    start.save(folder / "start.safetensors")
    return start, folder / "start.safetensors"


@pytest.mark.parametrize(("hold_out", "scores"), [(0.25, "held_out"), (0, "on_training_photos")])
def test_training_that_does_harm_leaves_the_starting_model(
    folder, tmp_path, caplog, hold_out, scores
):
    start, path = default_model_at(64, tmp_path)
    harmful = replace(QUICK, learning_rate=1, hold_out=hold_out, keep_trained=False)
    result = train(folder, tmp_path / "out", harmful, model=path)
    assert result.recipe[scores]["after"] < result.recipe[scores]["before"]
    assert (result.recipe["kept"], "Kept the starting model" in caplog.text) == ("starting", True)
    assert load_model(tmp_path / "out").fingerprint == start.fingerprint


def test_a_run_that_helps_is_kept(folder, tmp_path, caplog):
    """Here the gain comes from the larger input, which takes fewer steps than learning would."""
    caplog.set_level("INFO")
    _, path = default_model_at(32, tmp_path)
    recipe = replace(
        QUICK, steps=1, learning_rate=1e-4, input_size=96, hold_out=0.25, keep_trained=False
    )
    result = train(folder, tmp_path / "out", recipe, model=path)
    assert result.recipe["held_out"]["after"] > result.recipe["held_out"]["before"]
    assert (result.recipe["kept"], "Kept the trained model" in caplog.text) == ("trained", True)
    assert load_model(tmp_path / "out").input_size == 96


def test_a_new_attention_layer_changes_no_descriptor():
    first = replace(load_model("ticnn-v1"), input_size=64, ranges={})
    batch = pixels([jpeg(0), jpeg(1)], 64)
    before, after = (
        Compute("onnx").open(m).embed(batch) for m in (first, with_attention(first, 0))
    )
    assert after == pytest.approx(before, abs=1e-5)


def test_the_default_models_recipe_gives_its_layers(folder, tmp_path, small_model):
    recipe = replace(QUICK, add_attention=True, whitening_steps=2, blend=0.5)
    trained = train(folder, tmp_path / "out", recipe, model="ticnn-v1", device="cpu")
    assert trained.weights.keys() == load_model().weights.keys()
    assert trained.weights["attention.score.weight"].any()
    with pytest.raises(InvalidInput, match="--add-attention needs"):
        train(folder, tmp_path / "out", recipe, model=small_model)
    with pytest.raises(InvalidInput, match="--whitening-steps needs"):
        train(folder, tmp_path / "out", replace(recipe, add_attention=False), model=small_model)


def test_whitening_mutes_what_differs_between_views_of_one_thing():
    rng = np.random.default_rng(0)
    roots = 1 + 0.03 * rng.normal(size=(300, 64)).repeat(2, axis=0)
    roots[:, :2] += 0.2 * rng.normal(size=(600, 2))  # as light or a background would
    averages = roots**2
    layer = Whitening(64)
    fitted = fit_whitening(describe(averages).astype(float))
    layer.load_state_dict({k.partition(".")[2]: torch.tensor(v).float() for k, v in fitted.items()})
    whitened = layer(torch.tensor(averages)[:, :, None, None]).flatten(1).numpy()

    def partners_found(descriptors):
        return np.mean((descriptors[::2] @ descriptors[1::2].T).argmax(axis=1) == np.arange(300))

    assert partners_found(describe(averages)) < 0.6
    assert partners_found(describe(whitened)) > 0.95


def test_a_share_of_the_views_loses_its_colour():
    torch.manual_seed(0)
    views = torch.rand(400, 3, 4, 4)
    mixed = some_in_grey(views, 0.25)
    is_grey = (mixed[:, :1] == mixed).flatten(1).all(dim=1)
    assert 70 < is_grey.sum() < 130
    assert torch.equal(mixed[~is_grey], views[~is_grey])
    red = torch.tensor([1.0, 0, 0]).view(1, 3, 1, 1)
    assert some_in_grey(red, 1).flatten().tolist() == pytest.approx([0.299] * 3)
