// Constants that both ends of agent.proto share.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tiletune {

inline constexpr uint32_t kProtocolVersion = 14;
// What a tuner needs of an agent.
inline constexpr uint32_t kOldestAgentProtocol = 9;
// For a program with jumps, symbols or state.
inline constexpr uint32_t kOldestProtocolOfFormat5 = 12;
// For a user's own kernel.
inline constexpr uint32_t kOldestProtocolOfCustomKernels = 14;
// Fields and calls have only been added, so an agent serves every client.
inline constexpr uint32_t kOldestClientProtocol = 1;

inline constexpr size_t kChunkBytes = 1 << 20;
inline constexpr int kMaxMessageBytes = 32 << 20;

// A job may be silent for hours, so pings and not deadlines find a peer that has gone.
inline constexpr int kKeepaliveMs = 5000;
inline constexpr int kKeepaliveTimeoutMs = 10000;

inline constexpr const char* kTokenKey = "authorization";
inline constexpr const char* kTokenPrefix = "Bearer ";
// The agent that a call is meant for, by its description's instance_id.
inline constexpr const char* kInstanceKey = "tiletune-instance";

// An agent that a tuner starts from afar prints this when it is ready, and then any pairing.
inline constexpr const char* kReadyMark = "tiletune-agent is ready";

// How a description's no_gpu_reason starts, if the driver took its worker down.
inline constexpr const char* kVulkanFailed = "Vulkan did not start";

// A tuner trusts an agent's very certificate, whatever its address, so all bear the same name.
inline constexpr const char* kCertificateName = "tiletune-agent";

}  // namespace tiletune
