"""What ONNX Runtime's optimisers and quantisers save compiles, and matches ONNX Runtime."""

import argparse
import logging
import pathlib
import sys
import tempfile

import numpy as np
import onnx
import onnxruntime
import torch
from lib.versus import judge
from lib.zoo import ARCHITECTURES
from onnxruntime import quantization
from onnxruntime.quantization import matmul_nbits_quantizer as nbits
from onnxruntime.transformers import optimizer


def optimise(source, file, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(file)
    onnxruntime.InferenceSession(source, options)


def fuse_transformer(source, file, inputs):
    optimizer.optimize_model(str(source), opt_level=0).save_model_to_file(str(file))


# With signed weights, ONNX Runtime's own products saturate on a processor with no VNNI.
def quantise_weights(source, file, inputs):
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    kind = quantization.QuantType.QUInt8
    quantization.quantize_dynamic(source, file, weight_type=kind, extra_options=options)


def quantise(source, file, inputs):
    class Reader(quantization.CalibrationDataReader):
        batches = iter([inputs])

        def get_next(self):
            return next(self.batches, None)

    types = dict.fromkeys(["activation_type", "weight_type"], quantization.QuantType.QUInt8)
    quantization.quantize_static(
        source, file, Reader(), quantization.QuantFormat.QOperator, **types
    )


def in_blocks(name, **options):
    def tool(source, file, inputs):
        kinds = ("MatMul",) if {"bits", "quant_format"} & set(options) else ("MatMul", "Gather")
        config = nbits.DefaultWeightOnlyQuantConfig(op_types_to_quantize=kinds, **options)
        quantiser = nbits.MatMulNBitsQuantizer(str(source), algo_config=config, bits=config.bits)
        quantiser.process()
        quantiser.model.save_model_to_file(str(file))

    tool.__name__ = name
    return tool


CASES = [
    ("mobilenet_v3", optimise),
    ("bert", optimise),
    ("gpt2", optimise),
    ("llama", optimise),
    ("clip_text", optimise),
    ("whisper", optimise),
    ("bert", fuse_transformer),
    ("vit", fuse_transformer),
    ("bert", quantise_weights, optimise),
    ("bert", fuse_transformer, quantise_weights),
    ("lstm", quantise_weights),
    ("squeezenet", quantise_weights),
    ("squeezenet", quantise),
    ("regnet", quantise),
    ("vit", quantise),
    ("llama", in_blocks("int4", block_size=32, is_symmetric=True)),
    ("llama", in_blocks("int4_quantised_data", block_size=32, accuracy_level=4)),
    ("llama", in_blocks("int8", block_size=64, bits=8)),
    ("bert", in_blocks("int4_qdq", block_size=16, quant_format=quantization.QuantFormat.QDQ)),
    ("whisper", in_blocks("int4", block_size=128), optimise),
]


def export(name, file):
    """In the opset and the spelling that those tools look for."""
    torch.manual_seed(0)
    module, examples = ARCHITECTURES[name]()
    torch.onnx.export(module.eval(), examples, file, opset_version=18, verbose=False)
    model = onnx.load(file)
    del model.graph.value_info[:]  # The quantisers change shapes, and leave these as they were.
    onnx.save(model, file)
    return {port.name: x.numpy() for port, x in zip(model.graph.input, examples, strict=True)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiletune", type=lambda path: pathlib.Path(path).resolve())
    parser.add_argument("--keep", type=pathlib.Path, help="a folder for the files, to reuse")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, *tools in CASES:
            file = (options.keep or pathlib.Path(folder)).resolve() / f"{name}.onnx"
            if not file.exists():
                np.savez(file.with_suffix(".npz"), **export(name, file))
            inputs = dict(np.load(file.with_suffix(".npz")))
            for tool in tools:
                source, file = file, file.with_stem(f"{file.stem}-{tool.__name__}")
                if not file.exists():
                    tool(source, file, inputs)
            # A tie that falls the other way changes all that follows it.
            tolerance = 0.1 if "quantise" in file.stem else 1e-3
            is_match, remark = judge(options.tiletune, file, [inputs], tolerance=tolerance)
            failures += not is_match
            own = sorted({node.op_type for node in onnx.load(file).graph.node if node.domain})
            print(f"{file.stem}: {'matches' if is_match else 'FAILS'}, {remark}; {' '.join(own)}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
