"""Tiny decoders, spelled as onnxruntime-genai's builder and Optimum spell theirs."""

import numpy as np
import onnx.parser
import onnxruntime
from onnx import numpy_helper

VOCABULARY = 300
STATE = {"present.*": "past.*"}
DIMS = {"new": (1, 24), "old": (0, 63), "total": (1, 64)}
MERGED_DIMS = {"new": (1, 4), "old": (0, 230)}


def parse(text, **constants):
    """A constant that is given as a shape gets random floats."""
    header = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>\ng '
    model, random = onnx.parser.parse_model(header + text), np.random.default_rng(0)
    for name, x in constants.items():
        values = (random.normal(size=x) * 0.3).astype(np.float32) if type(x) is tuple else x
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


def language_model(options="", more_inputs="", pairs=8, past="old"):
    """One layer with tied embeddings. Six heads of 16 share two."""
    angles = np.outer(np.arange(80), 0.7 ** np.arange(pairs)).astype(np.float32)
    cache = f'float[1,2,{past},size] "past.k", float[1,2,{past},size] "past.v"'
    return parse(
        f"""(int64[1,new] input_ids, int64[1,total] attention_mask, {cache})
        => (float[1,new,{VOCABULARY}] logits, float[1,2,all,size] "present.k",
            float[1,2,all,size] "present.v") {{
        one = Constant<value_ints=[1]>()  count = ReduceSum<keepdims=0>(attention_mask, one)
        less = Sub(count, one)  last = Cast<to=6>(less)  shape = Shape(attention_mask)
        axis = Constant<value_int=1>()  length = Gather(shape, axis)  all = Cast<to=6>(length)
        x = Gather(table, input_ids)  qkv = MatMul(x, project)
        y, "present.k", "present.v" = com.microsoft.GroupQueryAttention
            <num_heads=6, kv_num_heads=2, do_rotary=1 {options}>
            (qkv, , , "past.k", "past.v", last, all, cosines, sines {more_inputs})
        z = MatMul(y, join)  sum = Sub(z, x)  normal = SimplifiedLayerNormalization(sum, gain)
        head = Transpose(table)  logits = MatMul(normal, head) }}""",
        table=(VOCABULARY, 32),
        project=(32, 160),
        join=(96, 32),
        gain=(32,),
        sinks=(6,),
        cosines=np.cos(angles),
        sines=np.sin(angles),
    )


def gated_layer():
    """Its three projections are apart, and two have biases."""
    return parse(
        """(float[n,80] x, float[old,32] "past.k") => (float[n,80] y, float[all,32] "present.k") {
        a = SimplifiedLayerNormalization(x, gain)  q = MatMul(a, wq)  k = MatMul(a, wk)
        v = MatMul(a, wv)  qb = Add(q, bq)  vb = Add(bv, v)
        "present.k" = Concat<axis=0>("past.k", k)
        both = Concat<axis=1>(qb, vb)  b = SimplifiedLayerNormalization(both, gain)
        g = MatMul(b, gate)  u = MatMul(b, up)  s = Sigmoid(g)  t = Mul(g, s)  h = Mul(t, u)
        y = MatMul(h, down) }""",
        gain=(80,),
        wq=(80, 48),
        wk=(80, 32),
        wv=(80, 32),
        bq=(48,),
        bv=(32,),
        gate=(80, 136),
        up=(80, 136),
        down=(136, 80),
    )


def speech_encoder():
    return parse(
        """(float[1,80,3000] input_features) => (float[1,20,32] last_hidden_state) {
        a = Conv<strides=[150]>(input_features, window)
        b = Softmax(a)  last_hidden_state = Transpose<perm=[0,2,1]>(b) }""",
        window=(32, 80, 1),
    )


def merged_decoder(heard=20):
    """Its cached branch returns an empty tensor for the keys of the audio."""

    def branch(p, caches, audio):
        return f"""{p} () => (float[] {p}logits, float[] {p}own, float[] {p}cross) {{
            {p}x = Gather(table, input_ids)  {p}k = MatMul({p}x, project)  {caches}
            {p}t = Transpose<perm=[0,2,1]>({p}own)  {p}s = MatMul({p}x, {p}t)  {p}w = Softmax({p}s)
            {p}y = MatMul({p}w, {p}own)  {p}u = Transpose<perm=[0,2,1]>({audio})
            {p}r = MatMul({p}y, {p}u)  {p}v = Softmax({p}r)  {p}z = MatMul({p}v, {audio})
            {p}sum = Sub({p}z, {p}x)  {p}logits = MatMul({p}sum, head) }}"""

    fresh = "a_own = Identity(a_k)  a_cross = MatMul(encoder_hidden_states, project)"
    cached = 'b_own = Concat<axis=1>("past.own", b_k)  b_cross = Identity(nothing)'
    return parse(
        f"""(int64[1,new] input_ids, float[1,20,32] encoder_hidden_states,
            float[1,old,32] "past.own", float[1,{heard},32] "past.cross", bool[1] use_cache_branch)
        => (float[1,new,{VOCABULARY}] logits, float[1,all,32] "present.own",
            float[n,m,32] "present.cross") {{
        logits, "present.own", "present.cross" = If(use_cache_branch) <
            then_branch = {branch("b_", cached, '"past.cross"')},
            else_branch = {branch("a_", fresh, "a_cross")}> }}""",
        table=(VOCABULARY, 32),
        head=(32, VOCABULARY),
        project=(32, 32),
        nothing=np.zeros((0, 1, 32), np.float32),
    )


class InOnnxRuntime:
    """With the state kept as a session keeps it."""

    def __init__(self, model, **dims):
        self.session = onnxruntime.InferenceSession(model.SerializeToString())
        extents = {"old": 0, "size": 16, **dims}
        self.cache = {
            port.name: np.zeros([extents.get(n, n) for n in port.shape], np.float32)
            for port in self.session.get_inputs()
            if port.name.startswith("past.")
        }

    def run(self, inputs):
        logits, *presents = self.session.run(None, inputs | self.cache)
        for name, present in zip(list(self.cache), presents, strict=True):
            self.cache[name] = present if present.size else self.cache[name]
        return {"logits": logits}


def after(cached, tokens):
    mask = np.ones((1, cached + len(tokens)), np.int64)
    return {"input_ids": np.array([tokens], np.int64), "attention_mask": mask}
