#include "tuner/cli/family.h"

#include <algorithm>

#include "common/error.h"
#include "kernels/program/build.h"

namespace tiletune {
namespace {

// A kernel for so few rows is bound by memory, and a second call would double its time.
constexpr int64_t kEverySizeUpTo = 8;

Workload With(Workload workload, int64_t m, const std::optional<PanelLayout>& panel) {
  workload.m = m;
  workload.panel = panel;
  return workload;
}

}  // namespace

Family::Family(const Workload& member) : shape_(With(member, 1, member.panel)), named_{member.m} {
  if (member.window) throw InputError("--any-m does not take a conv; leave it out");
  if (member.batch == 1) return;
  throw InputError("--any-m does not take a batch, as in {}; call the function for each matrix",
                   Spell(member));
}

bool Family::Has(const Workload& workload) const {
  return With(workload, 1, workload.panel) == shape_;
}

Workload Family::Lead() const { return With(shape_, *Sizes().rbegin(), shape_.panel); }

std::vector<Workload> Family::Members(const std::optional<PanelLayout>& panel) const {
  std::vector<Workload> members;
  for (const int64_t m : Sizes()) members.push_back(With(shape_, m, panel));
  return members;
}

bool Family::NeedsPanel() const { return shape_.packs_ahead() && !shape_.panel; }

std::optional<PanelLayout> Family::PanelFrom(const Config& config, const Device& device,
                                             const std::string& cache) const {
  if (!NeedsPanel()) return shape_.panel;
  const Problem problem = Task{Lead(), device, cache}.ToProblem();
  return PanelLayoutOf(problem, ValueOrThrow(CompleteConfig(problem, config)));
}

Family Family::WithoutPanel() const {
  Family family = *this;
  family.shape_.panel.reset();
  return family;
}

std::set<PanelLayout> Family::LoggedPanels(const Log& log) const {
  std::set<PanelLayout> panels;
  if (!NeedsPanel()) return panels;
  // Every family has a member with one row.
  for (const Workload& member : log.WithPanels(shape_)) panels.insert(*member.panel);
  return panels;
}

std::set<int64_t> Family::Sizes() const {
  std::set<int64_t> sizes = named_;
  for (int64_t m = 1; m <= kEverySizeUpTo; ++m) sizes.insert(m);
  for (int64_t m = kEverySizeUpTo; m < *named_.rbegin(); m *= 2) sizes.insert(m);
  return sizes;
}

std::vector<Family> GatherFamilies(std::span<const Workload> workloads) {
  std::vector<Family> families;
  for (const Workload& workload : workloads) {
    const auto own =
        std::ranges::find_if(families, [&](const Family& f) { return f.Has(workload); });
    if (own == families.end()) {
      families.emplace_back(workload);
    } else {
      own->Add(workload.m);
    }
  }
  return families;
}

std::vector<Family> GatherFamilies(std::span<const Workload> workloads, Shard shard) {
  std::vector<Family> families = GatherFamilies(workloads);
  std::vector<Workload> leads;
  for (const Family& family : families) leads.push_back(family.Lead());
  leads = TakeShard(std::move(leads), shard);
  std::erase_if(families,
                [&](const Family& f) { return std::ranges::count(leads, f.Lead()) == 0; });
  return families;
}

void CheckAnyM(const Arguments& arguments, bool is_gpu) {
  if (arguments.any_m && is_gpu)
    throw InputError("--any-m is for a CPU; for a GPU, leave it out and name each m");
}

}  // namespace tiletune
