// Arrays, packages, and jobs as a worker gets them. Images are mapped, and never run.

#include "agent/runtime/executable.h"
#include "agent/runtime/tiletune_runtime.h"
#include "common/error.h"
#include "common/files.h"
#include "common/hash.h"
#include "common/npy.h"
#include "kernels/program/build.h"
#include "proto/encoding.h"
#include "proto/job.h"
#include "proto/package.h"
#include "tests/fuzz/targets.h"

namespace tiletune::fuzz {
namespace {

constexpr std::array kElements = {Element::kF32, Element::kF16, Element::kI8, Element::kI64,
                                  Element::kBool};

// The first byte says what type to ask for.
void ReadNpy(const std::string& input) {
  if (input.empty()) return;
  const Element element = kElements[static_cast<uint8_t>(input[0]) % kElements.size()];
  const Tensor tensor = ParseNpy(std::string_view(input).substr(1), element, "the input");
  Require(std::ssize(tensor.bytes) == ElementCount(tensor.shape) * TraitsOf(element).bytes,
          "an array has not the bytes of its shape");
  MustSucceed([&] {
    const Tensor again = ParseNpy(FormatNpy(tensor), element, "its copy");
    Require(again.shape == tensor.shape && again.bytes == tensor.bytes, "a copy differs");
  });
}

Seeds NpySeeds() {
  Seeds seeds;
  for (size_t i = 0; i < kElements.size(); ++i) {
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 3, 2}})
      seeds.push_back(static_cast<char>(i) + FormatNpy(Tensor::Zeros(kElements[i], shape)));
  }
  std::string foreign = seeds[2];
  foreign.replace(foreign.find("<f4"), 3, ">f4").replace(foreign.find("False"), 5, "True ");
  seeds.push_back(foreign);
  return seeds;
}

void LoadModels(std::string bytes) {
  // With the right hash, as whoever made such a file on purpose would give it.
  bytes += Hash(bytes);
  const std::vector<PackagedModel> models = ReadModelPackage(bytes);
  MustSucceed([&] { ReadModelPackage(WriteModelPackage(models)); });
  for (const PackagedModel& model : models) {
    tiletune_model* const opened =
        tiletune_model_open_memory_on(bytes.data(), bytes.size(), model.name.c_str(), "cpu");
    if (opened == nullptr) throw InputError("{}", tiletune_error());
    tiletune_model_close(opened);
  }
}

void LoadJob(const std::string& bytes) {
  const std::optional<Job> job = Decode<Job>(bytes);
  if (!job) throw InputError("not a job");
  Validate(*job);
  for (const Program& program : job->programs) {
    HashOf(program);
    std::vector<Mapping> mappings;
    std::vector<std::byte*> buffers;
    for (const fb::BufferT& buffer : program.buffers)
      buffers.push_back(mappings.emplace_back(buffer.bytes).pages().data());
    const Executable loaded(program, buffers);
  }
}

// The first byte says which of the three it is.
void ReadAnyPackage(const std::string& input) {
  if (input.starts_with('m')) LoadModels(input.substr(1));
  if (input.starts_with('g')) ReadPackage(input.substr(1));
  if (input.starts_with('j')) LoadJob(input.substr(1));
}

// Its code would only take mutations away from the rest.
Program SmallProgram(const Target& target) {
  const Workload workload = ParseWorkloads("packed_dense:m=2,n=8,k=4").front();
  Program program = ValueOrThrow(BuildProgram({workload, target}, {}));
  for (fb::KernelT& kernel : program.kernels) kernel.image.resize(8);
  return program;
}

Seeds PackageSeeds() {
  const std::string single = ReadFile(TEST_SOURCES "/e2e/released/cpu.ttpkg");
  std::vector<PackagedModel> models(2, ReadModelPackage(single).front());
  for (PackagedModel& model : models) {
    model.program.arch = HostArch();
    model.program.features.clear();
  }
  models[1].name = "other";
  PackagedModel open = models[0];
  open.program.symbols = {{.name = "n", .high = 9, .usual = 1},
                          {.name = "past", .high = 9, .next = 2, .is_length = true}};
  open.program.sizes = {
      {fb::SizeOp::Symbol, 0, 0}, {fb::SizeOp::Symbol, 1, 0}, {fb::SizeOp::Sum, 0, 1}};
  open.program.steps[0].count = 2;
  open.program.steps[0].symbols = {0};
  const auto unsealed = [](const std::string& bytes) {
    return "m" + bytes.substr(0, bytes.size() - Hash("").size());
  };
  Job job;
  job.programs = {SmallProgram({.isa = BaselineIsa(HostArch())})};
  job.cores = {0};
  job.call_limit_seconds = 1;
  job.cases = {
      {.sources = {{.buffer = "data"}}, .expectations = {{.buffer = "out", .shape = {2}}}}};
  job.checks = {{}};
  job.timing = std::make_unique<fb::TimingT>(fb::TimingT{.rounds = 3});
  const Program shader = SmallProgram({.isa = FindIsa(kVulkanIsa), .gpu = GpuLimits()});
  return {unsealed(WriteModelPackage({models.data(), 1})), unsealed(WriteModelPackage(models)),
          unsealed(WriteModelPackage({&open, 1})), "g" + WritePackage({{"layer", shader}}),
          "j" + Encode(job)};
}

}  // namespace

std::vector<FuzzTarget> BinaryTargets() {
  return {{"npy", ReadNpy, NpySeeds}, {"package", ReadAnyPackage, PackageSeeds}};
}

}  // namespace tiletune::fuzz
