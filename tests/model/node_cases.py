"""Writes the node tests of the installed onnx package into a folder, as Debian's are laid out.

Those that need what tiletune does not aim at go under "uncounted", and the rest under "node".
"""

import pathlib
import shutil
import sys
import warnings

import numpy as np
import onnx
from onnx.backend.test.case import node

UNCOUNTED_TYPES = ("STRING", "FLOAT8", "FLOAT6", "FLOAT4", "INT4", "UINT4", "INT2", "UINT2")
UNCOUNTED_OPERATORS = ("Bernoulli", "ImageDecoder", "Multinomial", "Random")


def is_counted(case):
    ports = [*case.model.graph.input, *case.model.graph.output]
    types = [onnx.TensorProto.DataType.Name(port.type.tensor_type.elem_type) for port in ports]
    nodes = case.model.graph.node
    return not (
        any(name.startswith(UNCOUNTED_TYPES) for name in types)
        or any(port.type.HasField("optional_type") for port in ports)
        or any(n.op_type.startswith(UNCOUNTED_OPERATORS) for n in nodes)
        or any("training" in n.domain for n in nodes)
        or "training" in case.name
    )


def write(case, folder):
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    (folder / "tolerances").write_text(f"{case.rtol} {case.atol}")
    for kind, values in zip(("input", "output"), case.data_sets[0], strict=True):
        for i, value in enumerate(values):
            if isinstance(value, np.ndarray | np.generic):
                value = onnx.numpy_helper.from_array(np.asarray(value))
            if isinstance(value, onnx.TensorProto):
                onnx.save_tensor(value, data / f"{kind}_{i}.pb")


def main():
    warnings.simplefilter("ignore")
    root = pathlib.Path(sys.argv[1])
    shutil.rmtree(root, ignore_errors=True)
    for case in node.collect_testcases(None):
        write(case, root / ("node" if is_counted(case) else "uncounted") / case.name)
    (root / "version").write_text(onnx.__version__)


if __name__ == "__main__":
    main()
