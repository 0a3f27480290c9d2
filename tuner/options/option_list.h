// A job's options as data. The command line, Python's keywords and the reference page are all made
// from these lists, so they agree on names, defaults and messages.
#pragma once

#include <functional>
#include <vector>

#include "tuner/options/quantities.h"

namespace tiletune::opt {

using Words = std::vector<std::string>;

struct Option {
  enum class Kind : uint8_t {
    kFlag,
    kSingle,
    kRepeated,
    // It may be repeated, takes a value for each of its types, and its place among others counts.
    kInOrder
  };

  Kind kind;
  // Such as "-o,--output". A name with no dashes is a positional argument.
  std::string names;
  Words types;
  std::string help;
  // Takes the values of one use. Throws InputError, saying how to write them.
  std::function<void(const Words&)> set;
  // Not empty for the options that several jobs share.
  std::string group;
  bool is_required = false;

  std::string LongName() const { return names.substr(names.find(',') + 1); }
};

// The fields that are given to it must outlive it.
class OptionList {
 public:
  using Set = std::function<void(const std::string&)>;

  const std::vector<Option>& options() const { return options_; }

  OptionList& Single(const std::string& name, const std::string& type, const std::string& help,
                     const Set& set);
  OptionList& Repeated(const std::string& name, const std::string& type, const std::string& help,
                       const Set& add);
  OptionList& InOrder(const std::string& name, const Words& types, const std::string& help,
                      const std::function<void(const Words&)>& add);
  OptionList& Flag(const std::string& name, bool& field, const std::string& help);
  OptionList& List(const std::string& name, Words& field, const std::string& type,
                   const std::string& help);
  OptionList& Choice(const std::string& name, std::string& field, const Words& choices,
                     const std::string& help);

  template <typename Field>
  OptionList& Text(const std::string& name, Field& field, const std::string& type,
                   const std::string& help) {
    return Single(name, type, help, [&field](const std::string& text) { field = text; });
  }

  template <typename Field>
  OptionList& Number(const std::string& name, Field& field, int64_t min, int64_t max,
                     const std::string& help) {
    return Single(name, "N", help, [=, &field](const std::string& text) {
      field = ParseNumber(name, text, min, max);
    });
  }

  // `parse` is one of those in quantities.h.
  template <typename Field, typename Parse>
  OptionList& Quantity(const std::string& name, Field& field, Parse parse, const std::string& type,
                       const std::string& help) {
    return Single(name, type, help,
                  [=, &field](const std::string& text) { field = parse(name, text); });
  }

  // Of the last that was declared.
  OptionList& Required();

  OptionList& Add(const OptionList& more, const std::string& group = "");

 private:
  OptionList& Declare(Option option);

  std::vector<Option> options_;
};

}  // namespace tiletune::opt
