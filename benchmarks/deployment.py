"""Compare `video count --rate 2` on 1080p with only decoding it, in CPU time: `deployment.py [grainy] [plain]`."""

import sys
import tempfile
from pathlib import Path

import av
import numpy as np
from usage import usage_of

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support.clips import swim, write_video
from support.files import command

_FPS, _HOUR = 30, 3600
_LENGTHS = {"grainy": (15, 45), "plain": (30, 150)}
_DECODE = (
    "import av, sys; video = av.open(sys.argv[1]); video.streams.video[0].thread_type = 'AUTO';"
    "sum(1 for _ in video.decode(video=0))"
)


def repeated(second: Path, seconds: int) -> Path:
    """Write a clip of one second again and again, without encoding it each time."""
    path = second.with_stem(f"{second.stem}_{seconds}")
    with av.open(second) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for start in range(seconds):
            source.seek(0)
            for packet in filter(lambda packet: packet.size, source.demux(video=0)):
                shift = round(start / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                target.mux(packet)
    return path


def one_second(kind: str, folder: Path) -> Path:
    """Write a second of `plain` video, which is the quickest to decode, or of `grainy` video, as a camera's is."""
    frames, times = swim([8] * _FPS, (1920, 1080))[0], np.arange(_FPS) / _FPS
    if kind == "plain":
        return write_video(folder / "plain.mp4", frames, times)
    grain = np.random.default_rng(0).integers(0, 7, (2, 1200, 1920, 1), np.uint8)
    grainy = [frame + grain[number % 2, 3 * number :][:1080] for number, frame in enumerate(frames)]
    return write_video(folder / "grainy.mp4", grainy, times, encoder={"preset": "veryfast", "crf": "17", "qmax": "51"})


def main(folder: Path, *kinds: str) -> None:
    """Time two lengths of each clip. Their difference is the cost of a second, from which an hour's follows."""
    for kind in kinds or _LENGTHS:
        second, lengths = one_second(kind, folder), _LENGTHS[kind]
        paths = [repeated(second, seconds) for seconds in lengths]
        counted = [usage_of(*command("video", "count", path, "--rate", 2, "--out", folder)) for path in paths]
        decoded = [usage_of(sys.executable, "-c", _DECODE, path) for path in paths]
        hours = [
            np.polyval(np.polyfit(lengths, [run.cpu_seconds for run in one], 1), _HOUR) for one in (counted, decoded)
        ]
        megabits = second.stat().st_size * 8e-6
        print(
            f"1080p, {second.stem}, {megabits:.0f} Mbit/s: an hour takes {hours[0] / hours[1]:.2f} times its decoding"
        )
        for seconds, (_, cpu, megabytes), (_, floor, _) in zip(lengths, counted, decoded, strict=True):
            print(f"  {seconds} s: {cpu:.1f} CPU s against {floor:.1f}, in {megabytes:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
