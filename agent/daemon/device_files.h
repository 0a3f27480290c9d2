// Raw facts about this machine. What they mean is the tuner's business.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

namespace tiletune {

// The files of /proc and /sys that describe the processor, by their path below `root`.
std::map<std::string, std::string> ReadDeviceFiles(const std::filesystem::path& root);

// The one value in a file of sysfs, trimmed, or "" if it cannot be read.
std::string ReadAttribute(const std::filesystem::path& file);

// "android" or "linux".
std::string SystemName(const std::filesystem::path& root);

// The machine's memory, or its control group's limit if that is less.
uint64_t MemoryBytes();

}  // namespace tiletune
