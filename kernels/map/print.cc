#include "kernels/map/print.h"

#include <fmt/format.h>

#include <map>

#include "common/overloaded.h"
#include "common/text.h"
#include "kernels/map/formula.h"

namespace tiletune {
namespace {

using Texts = std::vector<std::string>;

std::string Enclosed(const Size& size) {
  const std::string text = Print(size);
  return text.find(' ') == std::string::npos ? text : "(" + text + ")";
}

std::string PrintLinear(const Linear& linear, const Texts& args) {
  Texts parts;
  for (size_t i = 0; const Size& factor : linear.factors)
    parts.push_back((factor == 1 ? "" : Enclosed(factor) + "*") + args[i++]);
  if (linear.constant != 0 || parts.empty()) parts.push_back(Enclosed(linear.constant));
  return parts.size() == 1 ? parts[0] : "(" + Join(parts, " + ") + ")";
}

std::string PrintCall(Function function, Element result, const Texts& args) {
  const std::string_view name =
      function == Function::kCast ? TraitsOf(result).name : Name(function);
  if (std::isalpha(name[0]) == 0) return fmt::format("({} {} {})", args[0], name, args[1]);
  return fmt::format("{}({})", name, Join(args, ", "));
}

std::string PrintPart(const Term& part, const Texts& args) {
  return std::visit(
      Overloaded{
          [](const Position& p) {
            return p.axis < kMaxRank ? fmt::format("i{}", p.axis)
                                     : fmt::format("r{}", p.axis - kMaxRank);
          },
          [&](const Linear& linear) { return PrintLinear(linear, args); },
          [&](const Quotient& q) {
            return fmt::format("({} // {})", args[0], Enclosed(q.divisor));
          },
          [&](const Lookup& l) {
            return fmt::format("{}({}, {})", l.is_check ? "check_index" : "index", args[0],
                               l.extent);
          },
          [&](const Literal& l) {
            if (part.element() == Element::kF64) return fmt::to_string(l.number.real);
            return IsReal(part.element()) ? fmt::to_string(static_cast<float>(l.number.real))
                                          : fmt::to_string(l.number.whole);
          },
          [&](const Read& read) { return fmt::format("%{}[{}]", read.tensor, Join(args, ", ")); },
          [&](const Guard& g) {
            return fmt::format("(0 <= {} < {} ? {} : {})", args[0], g.extent, args[1], args[2]);
          },
          [&](const Call& call) { return PrintCall(call.function, part.element(), args); },
          [&](const Reduction& reduction) {
            std::string text = fmt::format("reduce({}", Name(reduction.function));
            for (size_t i = 1; i < args.size(); ++i)
              text += fmt::format(", {} < {}", args[i], part[i].bounds().high + 1);
            return fmt::format("{}: {})", text, args[0]);
          },
      },
      part.kind());
}

}  // namespace

std::string Print(const Term& term, const std::function<std::string(const Term&)>& print_read) {
  const Terms parts = Subterms(term);
  std::map<Digest, int> uses;
  for (const Term& part : parts) {
    for (const Term& arg : part.args()) ++uses[arg.digest()];
  }
  std::map<Digest, std::string> texts;
  std::string lines;
  for (int names = 0; const Term& part : parts) {
    Texts args;
    for (const Term& arg : part.args()) args.push_back(texts.at(arg.digest()));
    std::string& text = texts[part.digest()] =
        print_read && part.As<Read>() != nullptr ? print_read(part) : PrintPart(part, args);
    if (uses[part.digest()] < 2 || part.args().empty()) continue;
    const std::string name = fmt::format("t{}", names++);
    lines += fmt::format("{} = {}\n", name, std::exchange(text, name));
  }
  return lines + texts.at(term.digest());
}

}  // namespace tiletune
