// Linking with LLD, in memory: a tuner that is killed leaves no file behind.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

struct ObjectFile {
  std::string name;
  std::string bytes;
};

// These throw JobError with the linker's complaint.

// Code and then constants, as flat bytes. A call to anything outside the object is an error.
std::string LinkImage(std::string_view object);

// A shared object with what the entry needs, in one segment of code and one of data.
std::string LinkAlone(std::string_view object, const std::string& entry, int page_bytes);

// An object with what the symbol needs, and no other that is global.
std::string KeepOnly(std::string_view object, const std::string& symbol);

struct SharedLibrary {
  std::string soname;
  // The largest pages with which it can be loaded.
  int page_bytes = 0;
  // The sonames of the libraries that have what it imports.
  std::vector<std::string> needs;
  // Any object of the architecture that defines nothing. It stands in for each of those, which need
  // not be at hand.
  std::string stand_in;
};

std::string LinkSharedLibrary(std::span<const ObjectFile> objects, const SharedLibrary& library);

// With no dates or owners, so that the same objects give the same bytes.
std::string MakeArchive(std::span<const ObjectFile> objects);

}  // namespace tiletune
