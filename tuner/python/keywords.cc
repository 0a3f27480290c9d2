#include "tuner/python/keywords.h"

#include "common/error.h"
#include "common/text.h"

namespace tiletune::python {
namespace {

using Kind = opt::Option::Kind;

std::string KeywordOf(const opt::Option& option) {
  const std::string name = option.LongName();
  return Join(Split(name.substr(name.find_first_not_of('-')), '-'), "_");
}

const opt::Option& FindOption(const std::string& keyword, const opt::OptionList& list) {
  opt::Words names;
  for (const opt::Option& option : list.options()) {
    const std::string& name = names.emplace_back(KeywordOf(option));
    if (keyword == name || (option.kind == Kind::kRepeated && keyword == name + "s")) return option;
  }
  throw InputError("there is no keyword '{}'; use one of {}", keyword, Join(names, ", "));
}

void CheckValues(const Keyword& keyword, const opt::Option& option) {
  const auto& [name, values] = keyword;
  if (option.kind == Kind::kFlag && values != opt::Words{"True"})
    throw InputError("cannot use {}={}; give True or False", name, Join(values, ", "));
  if (option.kind == Kind::kSingle && values.size() > 1)
    throw InputError("{} is given {} values; give it one", name, values.size());
}

}  // namespace

void Apply(const Keywords& keywords, const opt::OptionList& list) {
  std::set<const opt::Option*> given;
  for (const Keyword& keyword : keywords) {
    const opt::Option& option = FindOption(keyword.name, list);
    if (keyword.values.empty()) continue;
    CheckValues(keyword, option);
    option.set(keyword.values);
    given.insert(&option);
  }
  for (const opt::Option& option : list.options()) {
    if (option.is_required && !given.contains(&option))
      throw InputError("no {} is given; give one", KeywordOf(option));
  }
}

}  // namespace tiletune::python
