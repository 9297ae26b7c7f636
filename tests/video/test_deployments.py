"""From a camera's card to one deployment's figures: chapters, and the time on the seabed."""

import json
import weakref
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from colonycount.core.errors import ColonyCountError
from colonycount.core.video import clips
from colonycount.core.video.clips import Frame, read_frames
from colonycount.core.video.recordings import recordings_in
from colonycount.core.video.seabed import Watch
from support.clips import copy_packets, deck, lowered, swim, write_frames, write_video
from support.fieldwork import call, rows

FISH_PIXELS = 100
SEABED = swim([0] * 10 + [2] * 10 + [4] * 10 + [1] * 10)[0]


@pytest.fixture
def count(tmp_path, monkeypatch):
    """Run `video count` with a stand-in for the network, which counts bright pixels. The deck has many."""

    def half(_, name):
        def encode(rgb):
            bright = (rgb[:1] > 110).reshape(1, rgb.shape[1] // 8, 8, -1, 8)
            return [bright.sum(axis=(2, 4), dtype=np.float32) / FISH_PIXELS]

        return encode if name == "encoder" else lambda first, second, flow: [second]

    monkeypatch.setattr("colonycount.core.video.stream.Graph", half)
    monkeypatch.setattr("colonycount.core.video.stream.fitted", lambda size, _: size)
    return lambda *arguments: call("video", "count", *arguments, "--out", tmp_path / "out")


def chapters(folder, *names):
    folder.mkdir(parents=True, exist_ok=True)
    parts = np.array_split(SEABED, len(names))
    return [write_video(folder / name, part) for name, part in zip(names, parts, strict=True)]


def test_chapters_are_one_clip_however_they_are_given(count, tmp_path):
    first, second = chapters(card := tmp_path / "reef", "GH010042.MP4", "GH020042.MP4")
    Image.fromarray(SEABED[0]).save(card / "GOPR0041.JPG")
    for given in ([card], [second, first], [first], [card, second]):
        answer = count(*given)
        result = answer.result
        assert (result["frames"], result["chapters"]) == (40, "GH010042.MP4; GH020042.MP4")
        assert [float(row["time_s"]) for row in rows(result["frames_path"])] == approx(np.arange(40) / 10)
        assert 2 <= result["max_n_time_s"] < 3 and ("GOPR0041.JPG" in answer.warnings) == (card in given)


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        ("GH010042.MP4 GH010043.MP4 GH020042.MP4 GL010042.LRV", [[0, 2], [1]]),
        ("GOPR0007.MP4 GP010007.MP4 GP020007.MP4 GOPR0008.MP4", [[0, 1, 2], [3]]),
        ("100GOPRO/GX010042.MP4 101GOPRO/GX020042.MP4", [[0, 1]]),
        ("left/GX010042.MP4 right/GX010042.MP4 right/GX020042.MP4", [[0], [1, 2]]),
        ("a_gh010042.mp4 a_gh020042.mp4 b_gh020042.mp4", [[0, 1], [2]]),
        ("DJI_0003_001.MP4 DJI_0003_002.MP4 DJI_0004.MP4", [[0, 1], [2]]),
        ("site1.mp4 site2.mp4 ._site1.mp4 site1_density.mp4", [[0], [1]]),
    ],
)
def test_a_card_is_sorted_into_recordings_by_its_cameras_names(tmp_path, names, groups):
    files = [tmp_path / name for name in names.split()]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    expected = [tuple(files[index] for index in group) for group in groups]
    assert [one.chapters for one in recordings_in(tmp_path)] == expected
    assert [recordings_in(group[-1])[0].chapters for group in expected] == expected


def test_a_card_is_read_whole_from_any_of_its_folders(tmp_path, monkeypatch):
    names = "slate.jpg DCIM/100GOPRO/GX010042.MP4 DCIM/101GOPRO/GX020042.MP4 DCIM/101GOPRO/GX010043.MP4 $BIN/a.mp4"
    files = [tmp_path / "day" / "north" / name for name in names.split()]
    files += [tmp_path / "day" / "south" / "DCIM" / "100GOPRO" / "GX010042.MP4"]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    both = [(files[1], files[2]), (files[3],)]
    for folder, expected in ((files[0].parent, both), (files[1].parent, both[:1]), (files[2].parent, both)):
        assert [one.chapters for one in recordings_in(folder)] == expected
    assert [one.name for one in recordings_in(tmp_path / "day")] == ["GX010042", "GX010043", "south"]
    monkeypatch.chdir(files[2].parent)
    assert [file.resolve() for file in recordings_in(Path(files[2].name))[0].chapters] == files[1:3]
    monkeypatch.setattr("colonycount.core.imagery.folders.MOST_FILES", 3)
    with pytest.raises(ColonyCountError, match="more than 3 files"):
        recordings_in(tmp_path)


def test_clips_that_begin_with_the_same_frame_are_told_apart(tmp_path):
    folders = [write_frames(tmp_path / str(other), [SEABED[0], SEABED[other]]) for other in (15, 25)]
    assert len({recordings_in(folder)[0].identity() for folder in folders}) == 2


def test_a_camcorders_files_are_joined_only_where_its_clock_runs_on(tmp_path):
    part = write_video(tmp_path / "part.mp4", SEABED[:20])
    (card := tmp_path / "STREAM").mkdir()
    files = [copy_packets(part, card / f"0000{index}.MTS", shift_s=shift) for index, shift in enumerate((1, 3, 1))]
    assert [one.chapters for one in recordings_in(card)] == [tuple(files[:2]), (files[2],)]


def test_other_files_are_joined_when_asked_and_a_lost_chapter_is_an_error(count, tmp_path):
    parts = chapters(tmp_path / "parts", "b.mp4", "a.mp4")
    assert [result["frames"] for result in count(tmp_path / "parts").results] == [20, 20]
    assert count(*parts, "--join").result["chapters"] == "b.mp4; a.mp4"
    first, second, third = chapters(tmp_path / "card", "GH010042.MP4", "GH020042.MP4", "GH030042.MP4")
    second.write_bytes(second.read_bytes()[:-900])
    assert "GH020042.MP4 cannot be read" in count(first).errors
    second.unlink()
    assert "A chapter is missing" in count(first).errors
    first.unlink()
    assert "not the first chapter" in count(third).warnings


def test_the_deck_and_the_way_down_are_left_out(count, tmp_path):
    alone = count(write_video(tmp_path / "alone.mp4", SEABED)).result
    path = write_video(tmp_path / "day.mp4", [*deck(20, 0), *deck(10), *lowered(10), *SEABED, *deck(10)])
    answer = count(path)
    found = answer.result
    assert alone["times_from"] == "whole" and found["max_n"] == approx(alone["max_n"], abs=0.1)
    assert (found["start_s"], found["end_s"], found["times_from"]) == (4, approx(7.8), "found")
    assert found["first_arrival_s"] == approx(alone["first_arrival_s"]) == 1
    assert found["counted"] == "0:04.0 to 0:07.8" and found["counted"] in answer.warnings
    assert rows(tmp_path / "out" / "video_summary_2.csv")[0]["counted"] == found["counted"]

    assert "under water" in count(path, "--end", 0.5).warnings and "under water" not in answer.warnings

    given = count(path, "--start", "0:04.2", "--end", 6.5, "--rate", 2).result
    assert [float(row["time_s"]) for row in rows(given["frames_path"])] == [4.2, 4.7, 5.2, 5.7, 6.2]
    assert (given["first_arrival_s"], given["duration_s"], given["times_from"]) == (1, 2, "given")
    everything = count(path, "--start", 0, "--end", "1:00")
    assert everything.result["frames"] == 90 and everything.result["max_n"] > 5 * alone["max_n"]
    assert "rest only from 0:04.0" in everything.warnings and "before the end that was given" in everything.warnings
    assert "has no frame from 2:30.0" in count(path, "--start", "2:30").errors
    assert "not after the start" in count(path, "--start", 5, "--end", 3).errors
    assert "Give --fps" in count(write_frames(tmp_path / "frames", SEABED[:2]), "--start", 1).errors


def on_seabed(frames):
    """Return the spans of frames that come five a second."""
    watch = Watch()
    shown = [lambda size, _, pixels=pixels: np.asarray(Image.fromarray(pixels).resize(size)) for pixels in frames]
    list(watch.watching(Frame(number, number / 5, (160, 96), 0, rgb) for number, rgb in enumerate(shown)))
    spans = watch.on_seabed()
    return spans and [(max(round(start * 5, 0), 0), min(round(end * 5, 0), len(frames) - 1)) for start, end in spans]


OPEN_WATER = np.full((96, 160, 3), (45, 120, 110), np.uint8)
STILL = SEABED[10:30]
LONE_FISH = [np.where(frame[..., :1] > 110, frame, OPEN_WATER) for frame in SEABED[10:20]]


@pytest.mark.parametrize(
    ("frames", "spans"),
    [
        pytest.param([*deck(100, 0), *deck(5), *STILL], [(105, 124)], id="longer on deck than below"),
        pytest.param([*deck(5), *[OPEN_WATER] * 30, *lowered(8), *STILL], [(43, 62)], id="through open water"),
        pytest.param([*STILL, *lowered(8, seed=1), *STILL], [(0, 47)], id="knocked"),
        *(
            pytest.param([*SEABED[:last], *lowered(8, seed=1)], [(0, last - 1)], id=f"lifted after {last}")
            for last in (22, 24)
        ),
        pytest.param([*STILL, *deck(10), *STILL], [(0, 19), (30, 49)], id="hauled and set again"),
        pytest.param([*deck(5), *LONE_FISH], [(5, 14)], id="fish are the only detail"),
        pytest.param([*lowered(40), *STILL[:6]], None, id="a diver who pauses"),
        pytest.param(
            [frame + np.uint8([number, 0, 0]) for number, frame in enumerate(SEABED)], [(0, 39)], id="the light changes"
        ),
        pytest.param(deck(10, 0), [(0, 9)], id="a fixed camera on land"),
    ],
)
def test_the_time_on_the_seabed_is_found(frames, spans):
    assert on_seabed(frames) == spans


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "joined.MTS"])
def test_the_best_frames_are_the_ones_that_were_counted(count, tmp_path, name):
    path, options = tmp_path / name, {"encoder": {"g": "7", "bf": "2"}}
    parts = [SEABED[:20], SEABED[20:]] if name == "joined.MTS" else [SEABED]
    path.write_bytes(b"".join([write_video(path, part, **options).read_bytes() for part in parts]))
    result = count(path).result
    folder, frames = Path(result["best_path"]), [frame.rgb(frame.size) for frame in read_frames(path)]
    best = json.loads((folder / "frames.json").read_text())
    assert best[0]["frame"] == result["max_n_frame"] and len(best[0]["dots"]) == round(result["max_n"]) == 4
    assert len(best) >= 3 and np.diff(sorted(one["time_s"] for one in best)).min() >= 1
    for one in best:
        saved = np.asarray(Image.open(folder / one["picture"]), int)
        assert np.argmin([np.abs(saved - frame).sum() for frame in frames]) == one["frame"]
        assert all(saved[int(y), int(x), 0] > 110 for x, y in one["dots"])


def test_a_species_that_peaks_away_from_the_school_gets_its_own_frame(count, tmp_path):
    school, yellow = swim([6] * 40)[0], swim([1] * 10 + [3] * 12 + [1] * 8, colour=(230, 200, 20))[0]
    # One frame of a third colour is a flicker.
    school[20] = swim([2], colour=(120, 60, 250))[0][0]
    result = count(write_video(tmp_path / "a.mp4", school + yellow), "--best", 2).result
    *fullest, added = json.loads(Path(result["best_path"], "frames.json").read_text())
    assert [one["frame"] < 40 for one in fullest] == [True, True]
    assert 50 <= added["frame"] < 62 and len(added["dots"]) == 3


def test_only_a_few_frames_are_in_memory_at_once(count, tmp_path, monkeypatch):
    alive, most = weakref.WeakSet(), []

    def watched(*fields):
        alive.add((frame := Frame(*fields)).rgb)
        most.append(len(alive))
        return frame

    monkeypatch.setattr(clips, "Frame", watched)
    monkeypatch.setattr("colonycount.core.video.stream.workers", lambda: 2)
    assert count(write_video(tmp_path / "a.mp4", SEABED * 2)).result["frames"] == 80 and max(most) <= 16


def test_a_table_gives_each_deployment_its_own_times(count, tmp_path):
    chapters(tmp_path / "two", "a.mp4", "b.mp4")
    write_video(tmp_path / "reef.mp4", SEABED)
    lines = ["Video,Start,End", "reef.mp4,,1.9", "reef.mp4,0:02,", "reef.mp4,soon,", "two,,", "Reef,2,"]
    (tmp_path / "day.csv").write_text("\n".join(lines))
    answer = count("--deployments", tmp_path / "day.csv")
    assert [(one["rows"], one["frames"], round(one["max_n"])) for one in answer.results] == [
        ([0], 20, 2),
        ([1, 4], 20, 4),
    ]
    assert answer.status == 1 and "soon is not a time" in answer.errors and "holds 2 recordings" in answer.errors

    # Only the deployment whose times have changed, and the one that has lost a file, are counted again.
    (tmp_path / "day.csv").write_text(
        "video,start,end\nreef.mp4,,1.9\nreef.mp4,3.1,3.2\nreef.mp4,2,\nreef.mp4,,60:30:00"
    )
    Path(answer.results[1]["curve_path"]).unlink()
    again = count("--deployments", tmp_path / "day.csv")
    assert again.results[0] == answer.results[0] and "A spreadsheet makes that of 60:30" in again.errors
    assert [Path(one["best_path"]).name for one in again.results] == ["reef_best", "reef_3_best", "reef_4_best"]
    assert "not times of day" in again.warnings
    write_video(tmp_path / "reef.mp4", SEABED[::-1])
    assert round(count("--deployments", tmp_path / "day.csv").results[0]["max_n"]) == 4
