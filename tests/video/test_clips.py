"""Reading clips as cameras write them, and the figures of a clip."""

import av
import numpy as np
import pytest
from PIL import Image
from pytest import approx

from colonycount import ColonyCountError
from colonycount.core.video.best_frames import place_dots
from colonycount.core.video.clips import read_frames, sampled
from colonycount.core.video.figures import Sample, Tally
from colonycount.core.video.haze import without_haze
from colonycount.core.video.times import parse_time
from support.clips import copy_packets, swim, write_frames, write_video

FRAMES = swim([3] * 40)[0]
OPEN_GOP = {"g": "12", "bf": "3", "preset": "medium", "x264-params": "open-gop=1:b-adapt=0:scenecut=0"}


def pictures(path):
    return [frame.rgb(frame.size) for frame in read_frames(path)]


def test_frame_2_comes_before_frame_10(tmp_path):
    folder = write_frames(tmp_path / "clip", FRAMES[:12])
    (folder / "._1.png").write_text("left by macOS")
    assert np.array_equal(pictures(folder), FRAMES[:12])
    assert [frame.time_s for frame in read_frames(folder, 4)][:3] == [0, 0.25, 0.5]


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_a_video_is_upright_as_a_player_shows_it(tmp_path, rotation):
    stored = [np.rot90(frame, -rotation // 90) for frame in FRAMES[:3]]
    assert (
        np.abs(
            np.subtract(pictures(write_video(tmp_path / "a.mp4", stored, rotation=rotation)), FRAMES[:3], dtype=int)
        ).mean()
        < 4
    )


def test_a_cameras_own_encoding_of_its_notes_does_not_matter(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES[:3])
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", "VidéoHandler".encode("latin-1")))
    assert len(pictures(path)) == 3


def test_a_photograph_is_upright_too(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(FRAMES[0])).save(tmp_path / "1.jpg", exif=exif, quality=95)
    assert np.abs(np.subtract(pictures(tmp_path), FRAMES[:1], dtype=int)).mean() < 4


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".m2ts"])
def test_a_variable_frame_rate_keeps_its_times(tmp_path, suffix):
    times = [0, 0.1, 0.2, 1.0, 1.05, 3.5, 3.6]
    path = write_video(tmp_path / f"a{suffix}", FRAMES[:7], times)
    assert [frame.time_s for frame in read_frames(path)] == approx(times)
    assert [frame.number for frame in sampled(read_frames(path), 1)] == [0, 3, 5]


@pytest.mark.parametrize("harm", ["cut", "scrambled"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mpeg4"}),
    ],
)
def test_a_damaged_video_is_an_error_never_a_shorter_one(tmp_path, name, options, harm):
    path = write_video(tmp_path / name, FRAMES, **options)
    assert len(list(read_frames(path))) == 40
    content = path.read_bytes()
    middle = len(content) * 2 // 3
    path.write_bytes(content[:middle] + (b"" if harm == "cut" else bytes(1500) + content[middle + 1500 :]))
    with pytest.raises(ColonyCountError, match="damaged or cut short"):
        list(read_frames(path))


def is_from(path, first):
    """Say whether a video shows FRAMES from the first to the last, each once."""
    found, made = (np.array(frames)[:, ::2, ::2, 0].astype(int) for frames in (pictures(path), FRAMES))
    return [np.abs(picture - made).sum(axis=(1, 2)).argmin() for picture in found] == list(first)


@pytest.mark.parametrize("hidden", [15, 20])
def test_frames_that_an_edit_list_hides_are_not_damage(tmp_path, hidden):
    whole = write_video(tmp_path / "whole.mp4", FRAMES, encoder=OPEN_GOP)
    path = copy_packets(whole, tmp_path / "trimmed.mp4", shift_s=-hidden / 10)
    assert is_from(path, range(hidden, 40)) and next(read_frames(path)).time_s == 0


def test_an_mp4_that_lacks_only_its_last_frame_is_damaged(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES, movflags="faststart")
    with av.open(path) as container:
        last = max(packet.pos for packet in container.demux() if packet.size)
    path.write_bytes(path.read_bytes()[:last])
    with pytest.raises(ColonyCountError, match="damaged or cut short"):
        list(read_frames(path))


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_stream_may_start_on_an_open_group_of_pictures_or_inside_one(tmp_path, codec):
    whole = write_video(tmp_path / "whole.MTS", FRAMES, codec=codec, encoder=OPEN_GOP)
    with av.open(whole) as container:
        packets = [(packet.is_keyframe, packet.pts) for packet in container.demux() if packet.size]
    for key in [index for index, (is_key, _) in enumerate(packets) if is_key][1:]:
        first = sorted(pts for _, pts in packets).index(packets[key][1])
        assert first > key
        for skip in (key, key - 3):
            assert is_from(copy_packets(whole, tmp_path / f"{skip}.MTS", skip), range(first, 40))


@pytest.mark.parametrize(("name", "codec"), [("a.wmv", "wmv2"), ("a.mkv", "libx264"), ("a.mp4", "libx264")])
def test_sound_may_outlast_the_pictures(tmp_path, name, codec):
    assert is_from(path := write_video(tmp_path / name, FRAMES, codec=codec, sound_s=7), range(40))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(ColonyCountError, match="damaged or cut short"):
        list(read_frames(path))


@pytest.mark.parametrize("shift_s", [0, 2, 1000])
@pytest.mark.parametrize("encoder", [None, OPEN_GOP])
def test_streams_that_were_copied_into_one_file_run_on(tmp_path, shift_s, encoder):
    parts = [
        copy_packets(
            write_video(tmp_path / "a.mp4", frames, encoder=encoder), tmp_path / "a.MTS", shift_s=1 + shift
        ).read_bytes()
        for frames, shift in ((FRAMES[:20], 0), (FRAMES[20:], shift_s))
    ]
    (path := tmp_path / "joined.MTS").write_bytes(b"".join(parts))
    assert is_from(path, range(40)) and [frame.time_s for frame in read_frames(path)] == approx(np.arange(40) / 10)
    assert len(list(sampled(read_frames(path), 4))) == 16


@pytest.mark.parametrize("harm", ["lost", "scrambled"])
def test_a_stream_with_a_hole_is_still_damaged(tmp_path, harm):
    content = write_video(path := tmp_path / "a.MTS", FRAMES, encoder=OPEN_GOP).read_bytes()
    for start in range(188 * 30, len(content) - 188 * 30, 188 * 23):
        path.write_bytes(content[:start] + bytes(188 * 11 * (harm == "scrambled")) + content[start + 188 * 11 :])
        with pytest.raises(ColonyCountError, match="damaged or cut short"):
            list(read_frames(path))


def test_what_is_no_clip_is_named(tmp_path):
    write_video(tmp_path / "other.mp4", FRAMES[:2])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    cut = write_frames(tmp_path / "cut", FRAMES[:2])
    (cut / "2.png").write_bytes((cut / "2.png").read_bytes()[:900])
    causes = {
        tmp_path / "list.mp4": "cannot be read as video",
        tmp_path / "gone.mp4": "does not exist",
        cut: "2.png is damaged",
        write_frames(tmp_path / "empty", []): "holds no frames",
        write_frames(tmp_path / "mixed", [FRAMES[0], FRAMES[0][:50]]): "Frame 1 .* another size",
    }
    for path, cause in causes.items():
        with pytest.raises(ColonyCountError, match=cause):
            pictures(path)


def tally(counts, times):
    return Tally([[Sample(number, *pair) for number, pair in enumerate(zip(times, counts, strict=True))]])


def figures(counts, times):
    return tally(counts, times).figures()


def test_a_flicker_is_neither_maxn_nor_an_arrival():
    counts = [0, 0, 9, 0, 0, 0, 0, 0, 2, 2, 2, 5, 5.5, 6, 5, 5, 1, 1, 1, 1]
    found = figures(counts, np.arange(20) / 5)
    assert (found.max_n, found.max_n_frame, found.max_n_time_s) == (5, 11, 2.2)
    assert (found.first_arrival_frame, found.first_arrival_s, found.mean_count) == (8, 1.6, approx(np.mean(counts)))


def test_sparse_samples_are_not_smoothed_and_the_mean_is_over_time():
    found = figures([1, 9, 1, 1], [0, 30, 120, 150])
    assert (found.max_n, found.mean_count) == (9, approx((30 + 9 * 90 + 30 + 30) / 180))


def test_one_frame_and_no_animals():
    assert figures([4], [0]).max_n == figures([4], [None]).mean_count == 4
    assert figures([0.1] * 500, np.arange(500) / 240).first_arrival_frame is None


def test_the_best_frames_are_far_apart():
    counts = np.zeros(3600)
    counts[[100, 101, 130, 900, 2000]] = 9, 8, 7, 4, 6
    assert [(sample.number, count) for sample, count in tally(counts, np.arange(3600.0)).best(3)] == [
        (100, 9),
        (2000, 6),
        (900, 4),
    ]


def test_each_animal_gets_a_dot_also_where_two_overlap():
    animals = np.array([(20, 20), (100, 60), (114, 60), (150, 12)])
    y, x = np.mgrid[4:96:8, 4:160:8]
    density = sum(np.exp(-((x - across) ** 2 + (y - down) ** 2) / 72) / 3.53 for across, down in animals)
    assert np.array(sorted((place_dots(density, 4) * (160, 96)).tolist())) == approx(animals, abs=5)
    assert place_dots(density, 0).shape == (0, 2)


def test_haze_alone_is_no_animal():
    haze = np.full((22, 40), 0.0007, np.float32)
    fish = haze.copy()
    fish[10:12, 3:6] += 0.1
    assert [without_haze(one).sum() for one in (haze, fish, 10 * haze)] == approx([0, 1.216, 6.16])


def test_times_are_written_as_a_player_shows_them():
    assert [parse_time(text) for text in ("150", "2:30", " 62:30.5", "1:02:30", "")] == [150, 150, 3750.5, 3750, None]
    for text in ("2:3", "2:75", "-1", "nan", "2 min", "2026-01-01T09:30:00"):
        with pytest.raises(ColonyCountError, match="not a time"):
            parse_time(text)
