#include "tuner/options/option_list.h"

#include "common/error.h"
#include "common/text.h"

namespace tiletune::opt {

OptionList& OptionList::Single(const std::string& name, const std::string& type,
                               const std::string& help, const Set& set) {
  return Declare({Option::Kind::kSingle, name, {type}, help, [set](const Words& w) { set(w[0]); }});
}

OptionList& OptionList::Repeated(const std::string& name, const std::string& type,
                                 const std::string& help, const Set& add) {
  return Declare({Option::Kind::kRepeated, name, {type}, help, [add](const Words& texts) {
                    std::ranges::for_each(texts, add);
                  }});
}

OptionList& OptionList::InOrder(const std::string& name, const Words& types,
                                const std::string& help,
                                const std::function<void(const Words&)>& add) {
  return Declare({Option::Kind::kInOrder, name, types, help, add});
}

OptionList& OptionList::Flag(const std::string& name, bool& field, const std::string& help) {
  return Declare({Option::Kind::kFlag, name, {}, help, [&field](const Words&) { field = true; }});
}

OptionList& OptionList::List(const std::string& name, Words& field, const std::string& type,
                             const std::string& help) {
  return Repeated(name, type, help, [&field](const std::string& text) { field.push_back(text); });
}

OptionList& OptionList::Choice(const std::string& name, std::string& field, const Words& choices,
                               const std::string& help) {
  return Single(name, Join(choices, "|"), help, [=, &field](const std::string& text) {
    if (std::ranges::count(choices, field = Normalize(text)) == 0)
      throw InputError("cannot use {} {}; use {}", name, text, ListWords(choices, "or"));
  });
}

OptionList& OptionList::Required() {
  options_.back().is_required = true;
  return *this;
}

OptionList& OptionList::Add(const OptionList& more, const std::string& group) {
  for (const Option& option : more.options_) {
    options_.push_back(option);
    if (!group.empty()) options_.back().group = group;
  }
  return *this;
}

// An unset variable in a script would otherwise pass for an option that was left out. A description
// may be empty, and so may a config that leaves every knob to its default.
OptionList& OptionList::Declare(Option option) {
  const std::string name = option.LongName();
  if (!name.starts_with("--describe") && name != "--config") {
    option.set = [name, set = std::move(option.set)](const Words& values) {
      if (std::ranges::count(values, "") > 0)
        throw InputError("{} is given an empty value; give it one, or leave it out", name);
      set(values);
    };
  }
  options_.push_back(std::move(option));
  return *this;
}

}  // namespace tiletune::opt
