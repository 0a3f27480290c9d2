#include "kernels/gen/prologue.h"

#include <algorithm>

#include "kernels/gen/map_axes.h"
#include "kernels/gen/pieces.h"
#include "kernels/gen/term_writer.h"

namespace tiletune {
namespace {

constexpr int kColumns = 1;
constexpr int64_t kMaxRowPieces = 4;

std::vector<Piece> PiecesOfRow(const Map& map) {
  return PiecesAlong({map.term}, kColumns, map.shape[kColumns], kMaxRowPieces);
}

}  // namespace

std::string SourceName(int tensor) { return fmt::format("source{}", tensor); }

bool SuitsPrologue(const Map& map) {
  const auto is_slow = [](const Term& part) {
    return part.As<Guard>() != nullptr || (part.As<Reduction>() != nullptr && part.Uses(kColumns));
  };
  return std::ranges::all_of(PiecesOfRow(map), [&](const Piece& piece) {
    if (!Sizes{piece.begin, piece.end}.is_fixed()) return false;
    const Term term = Substitute(
        piece.terms[0], {{kColumns, PositionOn(kColumns, piece.end - piece.begin) + piece.begin}});
    return WalkAlong(term, kColumns).scattered == 0 &&
           std::ranges::none_of(Subterms(term), is_slow);
  });
}

PrologueWriter::PrologueWriter(Builder& b, Map map, const Address& first, int lanes)
    : map_(std::move(map)), lanes_(lanes), tensors_{{0, first}} {
  for (const Term& read : TensorsRead(map_.term)) {
    if (const int tensor = read.As<Read>()->tensor; tensor != 0)
      tensors_.emplace(tensor, b.Bind(SourceName(tensor), ir::ScalarOf(read.element())));
  }
}

void PrologueWriter::WriteRow(Builder& b, const Expr& row, const Address& to) const {
  TermWriter writer(b, lanes_, tensors_);
  writer.Fix(PositionsIn(map_.shape)[0], row);
  for (const Piece& piece : PiecesOfRow(map_)) {
    const auto write = [&](int64_t first, int64_t vectors, int64_t lanes) {
      if (vectors * lanes == 0) return;
      const Term turn = PositionOn(kColumns, vectors);
      const Term column = turn * lanes + first + PositionOn(kLaneAxis, lanes);
      const Term value = Substitute(piece.terms[0], {{kColumns, column}});
      writer.For(turn, 0, vectors, {value}, [&] { writer.Store(to, column, value); });
    };
    const int64_t length = (piece.end - piece.begin).fixed();
    write(piece.begin.fixed(), length / lanes_, lanes_);
    write(piece.end.fixed() - length % lanes_, 1, length % lanes_);
  }
}

}  // namespace tiletune
