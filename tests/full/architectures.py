"""Architectures of many kinds, as PyTorch exports them by default, match ONNX Runtime."""

import argparse
import contextlib
import pathlib
import sys
import tempfile

import numpy as np
import onnx
import onnxruntime
import torch
from lib.versus import judge
from lib.zoo import ARCHITECTURES


def export(name, file, is_open):
    torch.manual_seed(0)
    module, inputs = ARCHITECTURES[name]()
    with torch.no_grad():
        # With the statistics that it starts with, a deep BatchNorm network gives nearly zeros.
        for layer in module.modules():
            if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
                layer.running_var.uniform_(0.3, 0.6)
                layer.bias.uniform_(-0.5, 0.5)
    shapes = torch.export.ShapesCollection()
    for x in inputs if is_open else []:
        shapes[x] = [torch.export.Dim.AUTO] * x.dim()
    torch.onnx.export(module.eval(), inputs, file, dynamic_shapes=shapes or None, verbose=False)
    ports = onnx.load(file, load_external_data=False).graph.input
    arrays = {port.name: x.numpy() for port, x in zip(ports, inputs, strict=True)}
    np.savez(file.with_suffix(".npz"), **arrays)


def at_two_sizes(file, inputs):
    """The inputs as they are and with open extents doubled or tripled, and their bounds."""
    ports = onnx.load(file, load_external_data=False).graph.input
    dims = {x.name: [dim.dim_param for dim in x.type.tensor_type.shape.dim] for x in ports}
    first = {dim: n for x in dims for dim, n in zip(dims[x], inputs[x].shape, strict=True) if dim}
    if not first:
        return [inputs], []

    def resized(extents):
        def stretched(x, names):
            shape = zip(names, x.shape, strict=True)
            return x[np.ix_(*(np.arange(extents.get(dim, n)) % n for dim, n in shape))]

        return {name: stretched(x, dims[name]) for name, x in inputs.items()}

    # The exporter also names extents that cannot change, or that must stay equal to others.
    alike = [[dim for dim in first if first[dim] == n] for n in set(first.values())]
    session, extents = onnxruntime.InferenceSession(file), first
    for group in [*alike, [list(first)[-1]]]:
        larger = extents | {dim: extents[dim] + first[dim] for dim in group}
        with contextlib.suppress(Exception):  # ONNX Runtime's errors share no other base.
            session.run(None, resized(larger))
            extents = larger
    return [inputs, resized(extents)], [f"--dim={dim}=1..{3 * n}" for dim, n in first.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiletune", type=pathlib.Path)
    parser.add_argument("names", nargs="*", default=list(ARCHITECTURES))
    parser.add_argument("--keep", type=pathlib.Path, help="a folder for the exports, to reuse")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--open", action="store_true", help="leave open every axis that can be")
    options = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    matches = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names:
            file = (options.keep or pathlib.Path(folder)).resolve() / f"{name}.onnx"
            file = file.with_stem(f"{name}-open") if options.open else file
            if not file.with_suffix(".npz").exists():
                export(name, file, options.open)
            runs, dims = at_two_sizes(file, dict(np.load(file.with_suffix(".npz"))))
            device = [f"--device={options.device}"]
            is_match, remark = judge(options.tiletune.resolve(), file, runs, device, dims)
            matches += is_match
            print(f"{name}: {'matches' if is_match else 'FAILS'}, {remark}", flush=True)
    print(f"{matches} of {len(options.names)} architectures match ONNX Runtime")
    return 0 if matches == len(options.names) else 1


if __name__ == "__main__":
    sys.exit(main())
