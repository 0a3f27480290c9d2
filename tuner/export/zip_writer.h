// A ZIP file, with no dates, so that the same members give the same bytes.
#pragma once

#include "common/spill_file.h"

namespace tiletune {

// Its functions throw JobError.
class ZipWriter {
 public:
  ZipWriter();
  ZipWriter(const ZipWriter&) = delete;
  ~ZipWriter();

  void Add(const std::string& name, std::string_view bytes);
  // The size need only be given from 4 GiB on.
  void AddInPieces(const std::string& name, const std::function<void(const Sink&)>& produce,
                   uint64_t bytes = 0);
  void Finish(const Sink& sink);

 private:
  SpillFile file_;
  void* zip_;
};

}  // namespace tiletune
