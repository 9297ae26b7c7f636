"""`video train`, `evaluate` and `count`."""

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from colonycount import ColonyCountError
from colonycount.core.models.file import load_model
from colonycount.core.video.clips import read_frames
from colonycount.core.video.stream import VideoCounter
from colonycount.training.video.depth import depth_teacher
from colonycount.training.video.footage import hold_out, load_footage, read_frame_labels
from support.clips import swim, write_frames, write_labels, write_video
from support.fieldwork import rows
from support.fieldwork import run_here as run


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    frames, points = swim(np.tile([1, 2, 3, 4, 5, 6, 5, 4, 3, 2], 2).repeat(3))
    return write_frames(folder / "reef", frames), write_labels(folder / "labels.csv", reef=points)


@pytest.mark.slow
def test_a_model_learns_other_footage_and_counts_it(labelled, tmp_path):
    folder, labels = labelled
    model = tmp_path / "m.ccmodel"
    card = run("video", "train", folder, "--labels", labels, "--steps", 100, "--out", model)[1]["result"][0]["card"]
    assert card["training"]["frames"] == 54 and "without the depth loss" in card["training"]["depth_targets"]
    (scored,) = run("video", "evaluate", folder, "--labels", labels, "--model", model, "--out", tmp_path)[1]["result"]
    # Always answering the mean would be 1.3 off.
    assert scored["mae"] < 0.8 and scored["slow"]["areas"] == 60 and scored["fast"] is None

    frames = swim([1] * 20 + [5] * 20, seed=1)[0]
    clips = (
        write_video(tmp_path / "=José.mp4", frames),
        write_video(tmp_path / "one.mp4", frames[:1]),
        tmp_path / "gone.mp4",
    )
    status, events = run("video", "count", *clips, "--model", model, "--rate", 5, "--overlay", "--out", tmp_path)
    result, single = events["result"]
    assert (
        status == 1 and single["frames"] == 1 and result["max_n"] == approx(5, abs=1.5) and result["max_n_time_s"] >= 2
    )
    table = rows(tmp_path / "=José_frames.csv")
    assert [(int(row["frame"]), float(row["time_s"])) for row in table] == [
        (frame, frame / 10) for frame in range(0, 40, 2)
    ]
    assert np.mean([float(row["abundance"]) for row in table]) == approx(result["mean_count"], abs=1e-4)
    assert [frame.time_s for frame in read_frames(tmp_path / "=José_density.mp4")] == approx(np.arange(20) / 5)
    assert Image.open(result["max_n_path"]).size == (160, 96) and Image.open(result["curve_path"]).width == 700
    assert str(tmp_path) not in (tmp_path / "video_summary.csv").read_text(encoding="utf-8")
    assert [(row["clip"], bool(row["error"])) for row in rows(tmp_path / "video_summary.csv")] == [
        ("'=José", False),
        ("one", False),
        ("", True),
    ]


@pytest.fixture(scope="module")
def tiny_depth_anything(tmp_path_factory):
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config

    backbone = Dinov2Config(
        hidden_size=8,
        num_hidden_layers=4,
        num_attention_heads=1,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
        patch_size=14,
    )
    config = DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=8,
        neck_hidden_sizes=[4] * 4,
        fusion_hidden_size=8,
        head_hidden_size=4,
        initializer_range=0.3,
    )
    model = DepthAnythingForDepthEstimation(config)
    model.head.conv3.bias.data.fill_(1000)
    model.save_pretrained(folder := tmp_path_factory.mktemp("depth"))
    return folder


def test_depth_comes_from_a_model_or_from_maps(labelled, tiny_depth_anything, tmp_path):
    folder, labels = labelled
    footage = load_footage(folder, read_frame_labels(labels, [folder])[0], 160 * 96).part(np.s_[9:11])
    for depth in depth_teacher(str(tiny_depth_anything))(footage):
        assert depth.shape == (12, 20) and (depth.min(), depth.max()) == (0, approx(1))
    write_frames(
        tmp_path / "reef", [(np.arange(20) == number % 20).astype(np.uint8)[None] * 200 for number in range(60)]
    )
    assert [depth[0].argmax() for depth in depth_teacher(str(tmp_path))(footage)] == [9, 10]


@pytest.mark.slow
def test_the_depth_loss_is_used_or_the_card_says_that_it_was_not(labelled, tmp_path, monkeypatch):
    folder, labels = labelled
    write_frames(tmp_path / "maps" / "reef", [np.arange(200, dtype=np.uint8)[:, None]] * 60)
    train = ("video", "train", folder, "--labels", labels, "--steps", 2, "--depth")
    used = run(*train, tmp_path / "maps", "--out", tmp_path / "a")[1]["result"][0]["card"]["training"]
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    events = run(*train, "absent/model", "--out", tmp_path / "b")[1]
    assert used["depth_targets"] == "maps" and "without the depth loss" in events["warning"][0]["message"]
    assert "could not be loaded" in events["result"][0]["card"]["training"]["depth_targets"]
    heads = [load_model(tmp_path / name, "video").weights["depth_head.bias"] for name in "ab"]
    assert heads[0] != heads[1] == approx(load_model("fish", "video").weights["depth_head.bias"])


def test_each_frame_is_encoded_once(labelled):
    counter, calls = VideoCounter(load_model("fish", "video")), []
    encoder = counter._encoder
    counter._encoder = lambda rgb: calls.append(1) or encoder(rgb)
    numbers = [counted.frame.number for counted in counter.count(list(read_frames(labelled[0]))[:12])]
    assert numbers == list(range(12)) and len(calls) == 12


def test_held_out_frames_are_unbroken_stretches_and_never_taught(labelled):
    folder, labels = labelled
    taught, held = hold_out([load_footage(folder, read_frame_labels(labels, [folder])[0], 64**2)])
    assert [part.numbers for part in held] == [[12, 13, 14], [39, 40, 41]]
    assert sorted(number for part in taught + held for number in part.numbers) == list(range(60))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("reef,60,5,5", "Frames count from 0"),
        ("reef,1,20,150", "swapped"),
        ("reef,1,900,500", "another size"),
        ("reef,1.5,20,20", "Row 2"),
        ("other,1,20,20", "no row for the clip reef"),
    ],
)
def test_labels_that_do_not_fit_the_clip_name_the_cause(labelled, tmp_path, text, cause):
    (tmp_path / "l.csv").write_text(f"clip,frame,x,y\n{text}")
    with pytest.raises(ColonyCountError, match=cause):
        load_footage(labelled[0], read_frame_labels(tmp_path / "l.csv", labelled[:1])[0], 64**2)


def test_a_frame_without_a_row_is_not_empty_but_unlabelled(labelled, tmp_path):
    (tmp_path / "l.csv").write_text("\ufeffFish\nClip;Frame;X;Y\nREEF;4;10,5;20\nreef.;7;;\n", encoding="utf-8")
    (labels,) = read_frame_labels(tmp_path / "l.csv", labelled[:1])
    assert {number: xy.tolist() for number, xy in labels.items()} == {4: [[10.5, 20]], 7: []}


def test_a_model_of_the_wrong_kind_is_refused():
    with pytest.raises(ColonyCountError, match="for video, not for mosaics"):
        load_model("fish")


@pytest.mark.slow
def test_the_shipped_model_meets_its_card_on_the_test_clips(data, tmp_path):
    clips = {
        data / "fish" / "frames" / row["clip"] for row in rows(data / "fish" / "frames.csv") if row["split"] == "test"
    }
    (result,) = run("video", "evaluate", *clips, "--labels", data / "fish" / "boxes.csv", "--out", tmp_path)[1][
        "result"
    ]
    card = load_model("fish", "video").card
    assert result["areas"] == 183 and result["mae"] == approx(card.errors["test clips"]["mae"], abs=0.05)
    assert {clip.name for clip in clips}.isdisjoint(card.training["clips"] + card.training["held_out_clips"])
