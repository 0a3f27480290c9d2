#include "tests/fuzz/proto_mutator.h"

#include <google/protobuf/reflection.h>
#include <cmath>
#include <cstring>
#include <random>

namespace tiletune::fuzz {
namespace {

using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

const std::vector<int64_t> kIntegers = {
    0,       1,         -1,        2,        -2, 3,   4,        7,         -9,       16,
    1 << 16, INT32_MAX, INT32_MIN, 1L << 32, 11, 100, 1L << 62, INT64_MAX, INT64_MIN};
const std::vector<float> kReals = {0, 1, -1, 0.5, 3, 1e-30F, 1e9F, 1e38F, INFINITY, NAN};

// One value of a field. The index is -1 unless the field is repeated.
struct Site {
  Message* message;
  const Field* field;
  int index;

  const Reflection& access() const { return *message->GetReflection(); }

  Message& Child() const {
    return index < 0 ? *access().MutableMessage(message, field)
                     : *access().MutableRepeatedMessage(message, field, index);
  }

  std::string Text() const {
    return index < 0 ? access().GetString(*message, field)
                     : access().GetRepeatedString(*message, field, index);
  }

  // An index just past the end adds a value.
  template <typename T>
  void Set(T value, void (Reflection::*set)(Message*, const Field*, T) const) const {
    if (index < 0) return (access().*set)(message, field, value);
    const auto values = access().GetMutableRepeatedFieldRef<T>(message, field);
    index < values.size() ? values.Set(index, value) : values.Add(value);
  }
};

void FindSites(Message& message, std::vector<Site>& sites) {
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const Field* field : fields) {
    const int size = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 0;
    for (int index = field->is_repeated() ? 0 : -1; index < size; ++index) {
      const Site site{&message, field, index};
      sites.push_back(site);
      if (field->cpp_type() == Field::CPPTYPE_MESSAGE) FindSites(site.Child(), sites);
    }
  }
}

class Mutator {
 public:
  Mutator(Message& root, unsigned seed) : random_(seed) { FindSites(root, sites_); }

  void Mutate() {
    if (sites_.empty()) return;
    const Site site = OneOf(sites_);
    switch (random_() % 8) {
      case 0: return Drop(site);
      case 1: return Grow(site);
      case 2: return AddSibling(site);
      default: return Change(site);
    }
  }

 private:
  template <typename T>
  T OneOf(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  static void Drop(const Site& site) {
    if (site.index < 0) return site.access().ClearField(site.message, site.field);
    const int last = site.access().FieldSize(*site.message, site.field) - 1;
    site.access().SwapElements(site.message, site.field, site.index, last);
    site.access().RemoveLast(site.message, site.field);
  }

  void Grow(const Site& site) {
    if (site.index < 0) return Change(site);
    if (site.field->cpp_type() == Field::CPPTYPE_MESSAGE)
      return site.access().AddMessage(site.message, site.field)->CopyFrom(site.Child());
    Change({site.message, site.field, site.access().FieldSize(*site.message, site.field)});
  }

  void AddSibling(const Site& site) {
    const auto& type = *site.message->GetDescriptor();
    const Field* field = type.field(static_cast<int>(random_() % type.field_count()));
    if (field->cpp_type() == Field::CPPTYPE_MESSAGE) return;
    Change({site.message, field,
            field->is_repeated() ? site.access().FieldSize(*site.message, field) : -1});
  }

  void Change(const Site& site) {
    switch (site.field->cpp_type()) {
      case Field::CPPTYPE_INT32:
        return site.Set(static_cast<int32_t>(random_() % 20), &Reflection::SetInt32);
      case Field::CPPTYPE_INT64: return site.Set(OneOf(kIntegers), &Reflection::SetInt64);
      case Field::CPPTYPE_FLOAT: return site.Set(OneOf(kReals), &Reflection::SetFloat);
      case Field::CPPTYPE_STRING: return site.Set(NewText(site), &Reflection::SetString);
      default: return;
    }
  }

  // Another name from the message, or for a tensor's bytes, the same with one number changed.
  std::string NewText(const Site& site) {
    if (site.field->type() == Field::TYPE_BYTES && site.index < 0 && site.Text().size() >= 4) {
      std::string bytes = site.Text();
      const auto overwrite = [&](auto value) {
        std::memcpy(&bytes[random_() % (bytes.size() / sizeof value) * sizeof value], &value,
                    sizeof value);
      };
      bytes.size() >= 8 && random_() % 2 == 0 ? overwrite(OneOf(kIntegers))
                                              : overwrite(OneOf(kReals));
      return bytes;
    }
    std::vector<std::string> texts = {""};
    for (const Site& other : sites_) {
      if (other.field->type() == Field::TYPE_STRING) texts.push_back(other.Text());
    }
    return OneOf(texts);
  }

  std::mt19937 random_;
  std::vector<Site> sites_;
};

}  // namespace

void MutateMessage(Message& message, unsigned seed) { Mutator(message, seed).Mutate(); }

}  // namespace tiletune::fuzz
