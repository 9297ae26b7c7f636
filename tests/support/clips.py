"""Simulated clips of fish, with known positions."""

import struct
from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def swim(counts, size=(160, 96), seed=0, colour=(185, 200, 200)):
    """Return frames with so many fish in each, and the fishes' centres."""
    rng, scale = np.random.default_rng(seed), size[0] / 160
    weed = Image.fromarray(rng.integers(0, 70, (size[1] // 8, size[0] // 3, 1), np.uint8) + np.uint8([20, 95, 80]))
    weed = weed.resize(size, Image.Resampling.BICUBIC)
    places, speeds = rng.uniform(0, 1, (max(counts), 2)), rng.normal(0, (0.02, 0.006), (max(counts), 2))
    frames, points = [], []
    for number, count in enumerate(counts):
        points.append((0.1 + 0.8 * np.abs((places + number * speeds + 1) % 2 - 1))[:count] * size)
        draw = ImageDraw.Draw(frame := weed.copy())
        for (x, y), ahead in zip(points[-1], np.sign(speeds[:, 0]) * scale, strict=False):
            draw.polygon(
                [(x - 6 * ahead, y), (x - 11 * ahead, y - 3 * scale), (x - 11 * ahead, y + 3 * scale)], (30, 45, 50)
            )
            draw.ellipse((x - 8 * scale, y - 3.5 * scale, x + 8 * scale, y + 3.5 * scale), colour)
        frames.append(np.asarray(frame.filter(ImageFilter.GaussianBlur(0.3 * scale))))
    return frames, points


def write_video(path, frames, times=None, rotation=0, codec="libx264", encoder=None, sound_s=0, **options):
    """Write frames at 10 a second, or at the times given; perhaps with the encoder's own options, and with sound."""
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 10, {"crf": "12", "preset": "ultrafast", "qmax": "3"} | (encoder or {}))
        sound = sound_s and container.add_stream(
            "aac" if codec == "libx264" else "wmav2", 16000, layout="mono", bit_rate=32000
        )
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, pixels in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = (
                (number, Fraction(1, 10)) if times is None else (round(times[number] * 1000), Fraction(1, 1000))
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, sound_s * 16000), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 16000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
    if rotation:
        _turn(path, rotation)
    return path


def copy_packets(source, path, skip=0, shift_s=0):
    """Trim a video without encoding it again, as players do. In an MP4, times below 0 become an edit list."""
    with av.open(source) as old, av.open(path, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in [packet for packet in old.demux(video=0) if packet.size][skip:]:
            shift = round(shift_s / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
            new.mux(packet)
    return path


def deck(frames, step=3, size=(160, 96), seed=0):
    """Return what a camera out of the water sees, as it is carried by so many pixels a frame."""
    rng = np.random.default_rng(seed)
    crates = Image.fromarray(
        rng.integers(40, 220, (size[1] // 12, 40, 1), np.uint8) + rng.integers(0, 30, (1, 40, 3), np.uint8)
    )
    scene = np.asarray(
        crates.resize((3 * size[0], size[1]), Image.Resampling.NEAREST).filter(ImageFilter.GaussianBlur(1))
    )
    return [np.roll(scene, number * step, axis=1)[:, : size[0]] for number in range(frames)]


def lowered(frames, step=4, seed=0):
    """Return what a camera sees as it sinks past weed."""
    (weed,), _ = swim([0], seed=seed)
    return [np.roll(weed, -number * step, axis=0) for number in range(-frames, 0)]


def _turn(path, degrees):
    """Write an anticlockwise turn into an MP4's track header, which the oldest allowed PyAV cannot do."""
    content = bytearray(path.read_bytes())
    cos, sin = (round(65536 * function(np.radians(degrees))) for function in (np.cos, np.sin))
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, cos, -sin, 0, sin, cos)
    path.write_bytes(content)


def write_frames(folder, frames):
    """Write `1.png`, `2.png` and so on, which sort wrongly as text."""
    folder.mkdir(parents=True)
    for number, pixels in enumerate(frames, 1):
        Image.fromarray(pixels).save(folder / f"{number}.png")
    return folder


def write_labels(path, **clips):
    rows = [
        f"{clip},{number},{x},{y}" for clip, points in clips.items() for number, xy in enumerate(points) for x, y in xy
    ]
    path.write_text("\n".join(["clip,frame,x,y", *rows]))
    return path
