#include "tuner/export/zip_writer.h"

#include <minizip/zip.h>

#include <fstream>

#include "common/error.h"

namespace tiletune {
namespace {

constexpr size_t kZipPieceBytes = 1 << 20;

void ExpectZipped(bool has_worked) {
  if (!has_worked)
    throw JobError("cannot make the archive: {}; set TMPDIR to a folder with room for it",
                   LastSystemError());
}

}  // namespace

ZipWriter::ZipWriter() : zip_(zipOpen64(file_.path().c_str(), APPEND_STATUS_CREATE)) {
  ExpectZipped(zip_ != nullptr);
}

ZipWriter::~ZipWriter() {
  if (zip_ != nullptr) zipClose(zip_, nullptr);
}

void ZipWriter::Add(const std::string& name, std::string_view bytes) {
  AddInPieces(name, [&](const Sink& sink) { sink(bytes); });
}

// Weights hardly shrink, and an app's build packs everything again.
void ZipWriter::AddInPieces(const std::string& name,
                            const std::function<void(const Sink&)>& produce, uint64_t bytes) {
  constexpr int kStored = 0;
  const zip_fileinfo info{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  ExpectZipped(zipOpenNewFileInZip64(zip_, name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr,
                                     kStored, 0, bytes >= UINT32_MAX ? 1 : 0) == ZIP_OK);
  produce([&](std::string_view piece) {
    for (size_t at = 0; at < piece.size(); at += kZipPieceBytes) {
      const std::string_view part = piece.substr(at, kZipPieceBytes);
      ExpectZipped(zipWriteInFileInZip(zip_, part.data(), part.size()) == ZIP_OK);
    }
  });
  ExpectZipped(zipCloseFileInZip(zip_) == ZIP_OK);
}

void ZipWriter::Finish(const Sink& sink) {
  ExpectZipped(zipClose(std::exchange(zip_, nullptr), nullptr) == ZIP_OK);
  std::ifstream file(file_.path(), std::ios::binary);
  std::string piece(kZipPieceBytes, 0);
  while (file.read(piece.data(), kZipPieceBytes).gcount() > 0)
    sink(std::string_view(piece).substr(0, file.gcount()));
  ExpectZipped(file.eof() && !file.bad());
}

}  // namespace tiletune
