"""Runs a graph through tiletune's commands, compares, and reduces a graph that is at fault."""

import json
import re
import subprocess

import numpy as np
import onnx
from graph import F16, F32, F64, Unsuitable, distance, largest, need, open_session
from sizes import Symbols

# The options of `model compile`. Check.run has what the last ten do besides.
SETTINGS = {
    "cpu": [],
    "threads": ["--threads", "2"],
    "avx2": ["--isa", "avx2"],
    "sse4": ["--isa", "sse4"],
    "sse2": ["--isa", "sse2"],
    "strict": ["--strict-math"],
    "fast": ["--fast-math"],
    "vulkan": ["--device", "vulkan"],
    "workspace": ["--threads", "2"],
    "vulkan-workspace": ["--device", "vulkan"],
    "tuned": [],
    "decided": ["--threads", "2", "--tune", "3s"],
    "convert": [],
    "check": [],
    "open": [],
    "open-threads": ["--threads", "2"],
    "open-vulkan": ["--device", "vulkan"],
    "open-fast": ["--fast-math"],
    "open-tuned": [],
}
# What an output may be off by in any case, as a share of each element.
ROUNDING = {F16: 1e-3, F32: 1e-5, F64: 1e-5}
# The operator is one that takes no open extent there, and says so.
NEEDS_FIXED = "needs a fixed size|needs to know whether"
UNSUITED_SIZE = "needs .* to (equal|be at most)|was compiled for|is fixed at"


class Fault(Exception):
    """Its arguments are a kind, such as "mismatch", and the details."""


def save(graph, folder, dims=None):
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(graph.model(dims), folder / "m.onnx")
    save_tensors(graph, folder)


def save_tensors(graph, folder):
    for name in graph.inputs():
        np.save(folder / f"{name}.npy", graph.stored(name))
    for name in graph.outputs:
        np.save(folder / f"{name}.expected.npy", graph.stored(name))


def is_steady(graph):
    """Whether rounding cannot move an output by nearly as much as --check allows."""
    spreads = graph.tolerances(False).items()
    return all((spread <= 1e-4 * largest(graph.values[name])).all() for name, spread in spreads)


class Check:
    def __init__(self, program, setting, folder, seed):
        self.program, self.setting, self.folder, self.seed = program, setting, folder, seed
        self.options = []

    def tiletune(self, *command):
        command = [self.program, *command, "--json"]
        try:
            done = subprocess.run(
                command, cwd=self.folder, capture_output=True, text=True, timeout=240
            )
        except subprocess.TimeoutExpired as error:
            raise Fault("timeout", " ".join(command[1:3])) from error
        if done.returncode != 0:
            message = " ".join(done.stderr.split())[-400:]
            need("cannot be brought within" not in message and "Runtime differ" not in done.stderr)
            need(not re.search(NEEDS_FIXED, message) and "of the agent's cache" not in message)
            raise Fault("refused" if "cannot be compiled" in done.stderr else "failed", message)
        return json.loads(done.stdout)

    def runs(self, graph):
        """The graph, at each size that is tried, with the outputs that it gave."""
        if self.setting.endswith("fast"):
            need(all(np.isfinite(x).all() for x in graph.values.values()))
        # Tuning checks the package on inputs of its own, which not every graph can take.
        if self.setting == "decided":
            need(is_steady(graph) and all(graph.values[x].dtype == F32 for x in graph.inputs()))
        if self.setting.startswith("open"):
            yield from self.runs_at_sizes(graph)
            return
        save(graph, self.folder)
        if self.setting == "convert":
            results = self.run_converted(graph)
            # Without VNNI, ONNX Runtime's products of bytes saturate, so tiletune runs those.
            if not graph.has("DequantizeLinear"):
                yield graph, results
                return
            (self.folder / "c.onnx").replace(self.folder / "m.onnx")
        self.compile([])
        yield graph, self.run(graph, self.setting == "check")

    def runs_at_sizes(self, graph):
        symbols = Symbols(graph, self.seed)
        save(graph, self.folder, symbols.dims())
        self.compile(symbols.options())
        for resized in [graph, *symbols.graphs()]:
            save_tensors(resized, self.folder)
            try:
                yield resized, self.run(resized, resized is graph and "open-f" not in self.setting)
            except Fault as fault:
                # An open extent is never broadcast, nor stands for another when it is 0.
                is_small = any(min(x.shape, default=2) < 2 for x in resized.values.values())
                if not is_small or not re.search(UNSUITED_SIZE, fault.args[1]):
                    raise

    def compile(self, dims):
        self.options = options = ["m.onnx", "--db", "t.db", *SETTINGS[self.setting], *dims]
        if self.setting.endswith("tuned"):
            need(self.tiletune("model", "stats", "m.onnx", *dims)["workloads"])
            self.tiletune("tune", *options, "--trials", "3", "--strategy", "random")
        arena = self.tiletune("model", "compile", *options, "-o", "m.ttpkg")["arena_bytes"]
        if self.setting.endswith("workspace"):
            self.squeeze(options, arena)

    def run(self, graph, is_checked):
        """The outputs, by name."""
        files = [f"--input={name}={name}.npy" for name in graph.inputs()]
        files += [f"--output={name}={name}.out.npy" for name in graph.outputs]
        # --check allows for the steps of quantising, but not for those of a remainder.
        if is_checked and (
            is_steady(graph) or (graph.has("QuantizeLinear") and not graph.has("Mod"))
        ):
            files += ["--check", "m.onnx"]
        self.tiletune("model", "run", "m.ttpkg", "--time", "1ms", *files)
        return {name: np.load(self.folder / f"{name}.out.npy") for name in graph.outputs}

    def run_converted(self, graph):
        need(not graph.halves)  # ONNX Runtime rounds some of them between nodes.
        try:
            open_session(graph.model())
        except Exception as error:  # Its shape inference can differ from its own operators.
            raise Unsuitable from error
        self.tiletune("model", "convert", "m.onnx", "-o", "c.onnx")
        try:
            session = open_session(onnx.load(self.folder / "c.onnx"))
            results = session.run(graph.outputs, {x: graph.values[x] for x in graph.inputs()})
        except Exception as error:
            raise Fault("failed", f"ONNX Runtime, on the converted model: {error}") from error
        return dict(zip(graph.outputs, results, strict=True))

    def squeeze(self, options, arena):
        """Compiles it again, for half of the workspace or else for a little less than all."""
        need(arena > 4000)
        command = ["model", "compile", *options, "-o", "m.ttpkg", "--max-workspace"]
        try:
            self.tiletune(*command, str(arena // 2))
        except Unsuitable:
            self.tiletune(*command, str(arena * 7 // 8))

    def fault(self, graph):
        try:
            for sized, results in self.runs(graph):
                self.compare(sized, results)
        except Fault as fault:
            return fault
        return None

    def compare(self, graph, results):
        spreads = None
        for name in graph.outputs:
            got, want = np.asarray(results[name]), graph.stored(name)
            if (got.shape, got.dtype) != (want.shape, want.dtype):
                forms = f"{got.dtype}{got.shape}, not {want.dtype}{want.shape}"
                raise Fault("mismatch", f"{name} is {forms}")
            sizes = np.nan_to_num(np.abs(want.astype(F64)), posinf=0)
            allowed = ROUNDING.get(want.dtype, 0) * sizes + 1e-7 * (want.dtype in ROUNDING)
            apart = distance(got, want)
            if (apart > allowed).any():
                spreads = spreads or graph.tolerances(self.setting.endswith("fast"))
                wrong = np.flatnonzero(apart > allowed + 6 * spreads[name])
                if wrong.size:
                    i = wrong[0]
                    first = f"[{i}] is {got.flat[i]!s}, not {want.flat[i]!s}"
                    raise Fault("mismatch", f"{wrong.size} of {want.size} in {name}: {first}")

    def keep(self, graph, folder):
        """Leaves the files of the run that is at fault, and its options for `model compile`."""
        self.folder = folder
        self.fault(graph)
        (folder / "options.txt").write_text(" ".join(self.options))

    def reduced(self, graph, fault):
        """A smaller graph with a fault of the same kind, and that fault."""

        def smaller():
            for node in graph.nodes:
                for name in node.proto.output:
                    if graph.outputs != [name]:
                        yield graph.pruned([name])
            for name in graph.outputs if len(graph.outputs) > 1 else []:
                yield graph.pruned([other for other in graph.outputs if other != name])
            for node in graph.nodes[-2::-1]:
                yield graph.pruned(graph.outputs, without=node)

        for _ in range(0 if fault.args[0] == "timeout" else 20):
            for candidate in smaller():
                try:
                    found = self.fault(candidate)
                except Unsuitable:
                    continue
                if found and found.args[0] == fault.args[0]:
                    graph, fault = candidate, found
                    break
            else:
                break
        return graph, fault
