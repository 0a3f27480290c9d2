// Between a matmul and its text. matmul.h declares these.

#include <bit>

#include "common/error.h"
#include "kernels/ops/matmul/matmul.h"

namespace tiletune {
namespace {

void SetBlockFormat(DType& dtype, const Keys& keys) {
  for (const char* key : {"block", "zeros", "scales", "act"}) {
    if (keys.contains(key) && !dtype.has_blocks())
      throw InputError("{}={} is for dtype=q4 or q8; leave it out", key, keys.at(key));
  }
  if (keys.contains("block")) {
    const int64_t block = ParseInteger(keys.at("block")).value_or(0);
    if (block < kMinBlock || block > kMaxBlock || !std::has_single_bit<uint64_t>(block))
      throw InputError("cannot use block={}; use 16, 32, 64, 128 or 256", keys.at("block"));
    dtype.weight.block = static_cast<int>(block);
  }
  dtype.weight.has_zero_points = ParseChoice(keys, "zeros", {"no", "yes"}) == 1;
  if (ParseChoice(keys, "scales", {"f32", "f16"}) == 1) dtype.weight.scale = Element::kF16;
  dtype.quantises_data = ParseChoice(keys, "act", {"f32", "i8"}) == 1;
}

template <bool PacksAhead>
Workload Parse(const Keys& keys) {
  MatmulParams w = ParseSharedKeys(keys);
  w.packs_ahead = PacksAhead;
  w.m = ParseExtent(keys, "m");
  w.k = ParseExtent(keys, "k");
  w.layout = ParseChoice(keys, "layout", {"nk", "kn"}) == 1 ? Layout::kKN : Layout::kNK;
  SetBlockFormat(w.dtype, keys);
  if (w.panel && !PacksAhead)
    throw InputError("panel={} is for packed_dense; leave it out", keys.at("panel"));
  return Workload::Make<Matmul>(w);
}

OperationKind KindOf(const char* name, Workload (*parse)(const Keys&)) {
  return {name,
          {"m", "n", "k"},
          {"batch", "layout", "dtype", "acc", "block", "zeros", "scales", "act", "epilogue", "math",
           "panel"},
          "m=128,n=768,k=768",
          parse};
}

}  // namespace

OperationKind DenseKind() { return KindOf("dense", Parse<false>); }
OperationKind PackedDenseKind() { return KindOf("packed_dense", Parse<true>); }

std::string Matmul::Spelling() const {
  return fmt::format("{}:m={},n={},k={}{}", w_.packs_ahead ? "packed_dense" : "dense", w_.m, w_.n,
                     w_.k, SpellOptions());
}

std::string Matmul::Identifier() const {
  return fmt::format("m{}_n{}_k{}{}{}", w_.m, w_.n, w_.k, IdentifyOptions(),
                     w_.packs_ahead ? "" : "_dense");
}

}  // namespace tiletune
