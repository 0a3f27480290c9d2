#include "tuner/export/android_archive.h"

#include <regex>

#include "common/error.h"
#include "common/text.h"
#include "tuner/export/carried_files.h"
#include "tuner/export/zip_writer.h"

namespace tiletune {
namespace {

constexpr std::array kJavaClasses = {"DeviceException", "Model", "Native", "Options", "Tensor"};

constexpr std::string_view kJavaKeywords =
    " abstract assert boolean break byte case catch char class const continue default do double "
    "else enum extends false final finally float for goto if implements import instanceof int "
    "interface long native new null package private protected public return short static strictfp "
    "super switch synchronized this throw throws transient true try void volatile while ";

constexpr std::string_view kAndroidManifest = R"(<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="{}">
  <uses-sdk android:minSdkVersion="21" />
</manifest>
)";

constexpr std::string_view kR8Rules = R"(# The native library registers all of these by name.
-keep class {0}.Native {{ native <methods>; }}
# Nothing in Java reads the field that keeps the weights mapped.
-keepclassmembers class {0}.Model {{ java.nio.ByteBuffer weights; }}
)";

// Of a constant that is not text, after its tag. See section 4.4 of the JVM's specification.
size_t BytesOfConstant(int tag) {
  switch (tag) {
    case 7:
    case 8:
    case 16: return 2;
    case 15: return 3;
    case 5:
    case 6: return 8;
    default: return 4;
  }
}

// Every name in a class file is text in the pool of constants at its start.
std::string RenameInClass(std::string_view file,
                          const std::function<std::string(const std::string&)>& rename) {
  constexpr int kTextTag = 1;
  std::string renamed;
  const auto take = [&](size_t bytes) {
    const std::string_view taken = file.substr(0, bytes);
    file.remove_prefix(bytes);
    return taken;
  };
  const auto number = [](std::string_view two) {
    return static_cast<uint8_t>(two[0]) << 8 | static_cast<uint8_t>(two[1]);
  };
  renamed += take(10);
  for (int slot = 1, slots = number(renamed.substr(8)); slot < slots; ++slot) {
    const char tag = (renamed += take(1)).back();
    if (tag == kTextTag) {
      const std::string text = rename(std::string(take(number(take(2)))));
      renamed += {static_cast<char>(text.size() >> 8), static_cast<char>(text.size())};
      renamed += text;
    } else {
      renamed += take(BytesOfConstant(tag));
      if (BytesOfConstant(tag) == 8) ++slot;
    }
  }
  return renamed += file;
}

void WriteClasses(const std::string& name, const std::string& folder, const Sink& sink) {
  const auto rename = [&](const std::string& text) {
    if (text.starts_with("PLACEHOLDER")) return name + text.substr(std::strlen("PLACEHOLDER"));
    static const std::regex kPackage("tiletune/placeholder");
    return std::regex_replace(text, kPackage, folder);
  };
  ZipWriter jar;
  for (const char* type : kJavaClasses) {
    const std::string file = fmt::format("{}.class", type);
    jar.Add(folder + "/" + file, RenameInClass(CarriedFile(file), rename));
  }
  jar.Finish(sink);
}

}  // namespace

void CheckJavaPackage(const std::string& package) {
  static const std::regex kWord(R"([A-Za-z]\w*)");
  const std::vector<std::string> words = Split(package, '.');
  const auto is_usable = [](const std::string& word) {
    return std::regex_match(word, kWord) &&
           kJavaKeywords.find(" " + word + " ") == std::string_view::npos;
  };
  if (package.size() < 256 && words.size() > 1 && words[0] != "java" &&
      std::ranges::all_of(words, is_usable))
    return;
  throw InputError(
      "'{}' cannot name a Java package; give --java-package two or more words that are not Java's "
      "own, as in com.example.vision",
      package);
}

void WriteAndroidArchive(const ModelLibrary& library, const std::string& java_package,
                         const Sink& sink) {
  const std::string& name = library.name();
  const std::string folder = Join(Split(java_package, '.'), "/");
  ZipWriter archive;
  archive.Add("AndroidManifest.xml", fmt::format(kAndroidManifest, java_package));
  archive.Add("R.txt", "");
  archive.Add("proguard.txt", fmt::format(kR8Rules, java_package));
  archive.AddInPieces("classes.jar", std::bind_front(WriteClasses, name, folder));
  for (const Abi& abi : library.Abis())
    archive.Add(fmt::format("jni/{}/lib{}.so", abi.android_name, name),
                library.JniLibrary(abi, folder + "/Native"));
  archive.AddInPieces(fmt::format("assets/{}.weights", name),
                      std::bind_front(&ModelLibrary::WriteWeights, &library),
                      library.weights_bytes());
  archive.Finish(sink);
}

}  // namespace tiletune
