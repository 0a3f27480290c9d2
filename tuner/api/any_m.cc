#include "tuner/api/any_m.h"

#include <algorithm>

#include "common/error.h"
#include "kernels/ops/conv/conv.h"
#include "kernels/program/build.h"

namespace tiletune::api {
namespace {

// Each of so few rows has a best register tile of its own.
constexpr int64_t kEverySizeUpTo = 8;

const MatmulParams& ParamsOf(const Workload& workload) {
  if (workload.As<Matmul>() == nullptr || workload.As<Convolution>() != nullptr)
    throw InputError("--any-m does not take {}; leave it out", Split(Spell(workload), ':').front());
  return workload.As<Matmul>()->params();
}

Workload With(MatmulParams params, int64_t m, const std::optional<PanelLayout>& panel) {
  params.m = m;
  params.panel = panel;
  return Workload::Make<Matmul>(params);
}

}  // namespace

Family::Family(const Workload& member) : shape_(ParamsOf(member)), named_{shape_.m} {
  if (shape_.batch == 1) return;
  throw InputError("--any-m does not take a batch, as in {}; call the function for each matrix",
                   Spell(member));
}

bool Family::Has(const Workload& workload) const {
  return With(shape_, ParamsOf(workload).m, shape_.panel) == workload;
}

std::string Family::Spelling() const {
  std::string text = Spell(With(shape_, 1, std::nullopt));
  return text.replace(text.find("m=1"), 3, "m=any");
}

std::string Family::Identifier() const {
  return With(shape_, 1, shape_.panel)->Identifier().substr(std::strlen("m1_"));
}

Workload Family::Lead() const { return With(shape_, *Sizes().rbegin(), shape_.panel); }

std::vector<Workload> Family::Members(const std::optional<PanelLayout>& panel) const {
  std::vector<Workload> members;
  for (const int64_t m : Sizes()) members.push_back(With(shape_, m, panel));
  return members;
}

bool Family::NeedsPanel() const { return shape_.packs_ahead && !shape_.panel; }

std::optional<PanelLayout> Family::PanelFrom(const Config& config, const Device& device,
                                             const std::string& cache) const {
  if (!NeedsPanel()) return shape_.panel;
  return PanelOfConfig({Lead(), device, cache}, config);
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
  for (const Workload& member : LoggedWithPanels(With(shape_, 1, std::nullopt), log))
    panels.insert(*ParamsOf(member).panel);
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
      own->Add(workload->Rows());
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

void CheckAnyM(bool any_m, bool is_gpu) {
  if (any_m && is_gpu)
    throw InputError("--any-m is for a CPU; for a GPU, leave it out and name each m");
}

Workload WithPanel(const Workload& workload, const std::optional<PanelLayout>& panel) {
  const auto* const matmul = workload.As<Matmul>();
  if (matmul == nullptr || matmul->params().panel == panel) return workload;
  MatmulParams params = matmul->params();
  params.panel = panel;
  return matmul->With(params);
}

PanelLayout PanelOfConfig(const Task& task, const Config& config) {
  const Problem problem = task.ToProblem();
  return problem.workload.As<Matmul>()->PanelOf(problem.target,
                                                ValueOrThrow(CompleteConfig(problem, config)));
}

// A panel is the last part of a spelling.
std::vector<Workload> LoggedWithPanels(const Workload& workload, const Log& log) {
  return log.WorkloadsStartingWith(Spell(workload) + ",panel=");
}

}  // namespace tiletune::api
