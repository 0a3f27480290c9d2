#include "kernels/spirv/compile.h"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <algorithm>
#include <climits>
#include <deque>
#include <spirv-tools/libspirv.hpp>
#include <vector>

#include "common/error.h"
#include "common/tensor.h"
#include "common/text.h"
#include "kernels/spirv/shader_needs.h"

namespace tiletune {
namespace {

constexpr int kGlslVersion = 450;
constexpr size_t kMaxIncludeDepth = 64;

class Includer final : public glslang::TShader::Includer {
 public:
  explicit Includer(const SourceFiles& files) : files_(files) {}

  IncludeResult* includeSystem(const char* name, const char* includer, size_t depth) override {
    for (const std::string& place : files_.PlacesOf(name, includer)) {
      const auto found = files_.texts.find(place);
      if (found != files_.texts.end() && depth < kMaxIncludeDepth)
        return &results_.emplace_back(place, found->second.data(), found->second.size(), nullptr);
    }
    return nullptr;
  }

  void releaseInclude(IncludeResult* /*result*/) override {}

 private:
  const SourceFiles& files_;
  std::deque<IncludeResult> results_;
};

// Such as "blur.comp:12: 'x' : undeclared identifier".
[[noreturn]] void ThrowFirstError(const std::string& log) {
  constexpr std::string_view kMark = "ERROR: ";
  for (const std::string& line : Split(log, '\n')) {
    if (line.starts_with(kMark)) throw JobError("{}", Trim(line.substr(kMark.size())));
  }
  throw JobError("glslang: {}", Trim(log));
}

std::vector<uint32_t> Translate(const SourceFiles& files, const std::string& preamble,
                                bool has_subgroups) {
  [[maybe_unused]] static const bool initialized = glslang::InitializeProcess();
  // The device's own limits are seen to elsewhere.
  TBuiltInResource limits = *GetDefaultResources();
  limits.maxComputeWorkGroupSizeX = limits.maxComputeWorkGroupSizeY = INT_MAX;

  glslang::TShader shader(EShLangCompute);
  const char* const text = files.texts.at(files.main).c_str();
  const char* const name = files.main.c_str();
  shader.setStringsWithLengthsAndNames(&text, nullptr, &name, 1);
  shader.setPreamble(preamble.c_str());
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan,
                      has_subgroups ? glslang::EShTargetVulkan_1_1 : glslang::EShTargetVulkan_1_0);
  shader.setEnvTarget(glslang::EShTargetSpv,
                      has_subgroups ? glslang::EShTargetSpv_1_3 : glslang::EShTargetSpv_1_0);
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  Includer includer(files);
  if (!shader.parse(&limits, kGlslVersion, false, rules, includer))
    ThrowFirstError(shader.getInfoLog());
  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules)) ThrowFirstError(program.getInfoLog());

  std::vector<uint32_t> words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);
  return words;
}

std::string Validated(const std::vector<uint32_t>& words, bool has_subgroups) {
  spvtools::SpirvTools tools(has_subgroups ? SPV_ENV_VULKAN_1_1 : SPV_ENV_VULKAN_1_0);
  std::string complaints;
  tools.SetMessageConsumer([&](spv_message_level_t /*level*/, const char* /*source*/,
                               const spv_position_t& /*position*/,
                               const char* message) { complaints += message; });
  spvtools::ValidatorOptions options;
  options.SetFriendlyNames(false);
  if (!tools.Validate(words.data(), words.size(), options)) {
    throw JobError("the SPIR-V is invalid: {}", Trim(complaints));
  }
  return std::string(BytesOf(words));
}

}  // namespace

std::string CompileGlsl(const std::string& source) {
  return Validated(Translate({"shader", {{"shader", source}}}, "", false), false);
}

std::string CompileGlsl(const Source& source) {
  const bool names_subgroups = std::ranges::any_of(source.files.texts, [](const auto& file) {
    return file.second.find("GL_KHR_shader_subgroup") != std::string::npos;
  });
  const std::string preamble =
      "#extension GL_GOOGLE_include_directive : enable\n" + source.Defines();
  const auto compile = [&](bool has_subgroups) {
    return Validated(Translate(source.files, preamble, has_subgroups), has_subgroups);
  };
  if (!names_subgroups) return compile(false);
  std::string newer = compile(true);
  if (ReadShaderNeeds(newer).subgroup_operations != kBasicSubgroups) return newer;
  // The name may be in a comment, or in another config's branch.
  try {
    return compile(false);
  } catch (const JobError&) {
    return newer;
  }
}

std::string DisassembleSpirv(std::string_view module) {
  std::string text;
  const uint32_t options =
      SPV_BINARY_TO_TEXT_OPTION_INDENT | SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES;
  const spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_1);
  Require(tools.Disassemble(FromBytes<uint32_t>(module), &text, options), "a module is malformed");
  return text;
}

}  // namespace tiletune
