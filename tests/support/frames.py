"""What a model should be given for a frame, worked out the long way: convert, pad, cut, resize.

Usage: frames.py KEY=VALUE... It reads the edited model's inputs from input0.npy and so on, and
writes expected.npy as float32 NCHW.
"""

import sys

import numpy as np

options = dict(word.split("=") for word in sys.argv[1:])
width, height = map(int, options["image"].split("x"))
kind = options.get("format", "tensor")
arrays = [np.load(f"input{i}.npy") for i in range(int(options["inputs"]))]
is_cropped = "max" in options
frame_width, frame_height, stride = (
    arrays[-2] if is_cropped else (width, height, arrays[0].shape[-1])
)


def by_channel(key, usual):
    return np.array(options.get(key, usual).split("/"), float).reshape(-1, 1, 1)


def rows(plane, count, pitch, length):
    return plane.reshape(-1)[: count * pitch].reshape(count, pitch)[:, :length].astype(float)


def colours(n):
    if kind == "tensor":
        planes = arrays[0][n].transpose(2, 0, 1) if options.get("last") else arrays[0][n]
        return np.stack([rows(plane, frame_height, stride, frame_width) for plane in planes])
    is_video = options.get("range") == "video"
    y = rows(arrays[0][n], frame_height, stride, frame_width)
    y = (y - 16) * 1.164383 if is_video else y
    if kind == "grey":
        return np.stack([y] * int(options["channels"])).clip(0, 255)
    pairs = rows(arrays[1][n], (frame_height + 1) // 2, stride + stride % 2, frame_width + 1) - 128
    u, v = (pairs[:, i::2].repeat(2, 0).repeat(2, 1)[:frame_height, :frame_width] for i in (0, 1))
    if kind == "nv21":
        u, v = v, u
    rv, gu, gv, bu = (
        (1.596027, 0.391762, 0.812968, 2.017232) if is_video else (1.402, 0.344136, 0.714136, 1.772)
    )
    rgb = np.stack([y + rv * v, y - gu * u - gv * v, y + bu * u]).clip(0, 255)
    return rgb[::-1] if options.get("order") == "bgr" else rgb


def cut(frame):
    x, y, w, h = arrays[-1]
    margin = 300
    padded = np.pad(frame, ((0, 0), (margin, margin), (margin, margin)), "edge")
    if options.get("pad") != "border":
        padded[:] = by_channel("pad", "0")
        if w > 0 and h > 0:
            padded[:, margin:-margin, margin:-margin] = frame
    return padded[:, margin + y :, margin + x :][:, : max(h, 1), : max(w, 1)]


def resize(image, axis, extent):
    length = image.shape[axis]
    if options.get("filter") == "nearest":
        return image.take((2 * np.arange(extent) + 1) * length // (2 * extent), axis)
    places = (np.arange(extent) + 0.5) * length / extent - 0.5
    return np.apply_along_axis(lambda line: np.interp(places, np.arange(length), line), axis, image)


images = [colours(n) for n in range(len(arrays[0]))]
if is_cropped:
    images = [resize(resize(cut(image), 1, height), 2, width) for image in images]
scaled = np.stack(images) / by_channel("divisor", "1")
np.save("expected.npy", ((scaled - by_channel("mean", "0")) / by_channel("std", "1")).astype("f4"))
