// A page as Chromium shows it, with the checks that every page must pass.
#pragma once

#include <fmt/core.h>

#include "common/files.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace tiletune {

// What a probe in tests/e2e sees. The browser can resolve no name, so it reaches nothing.
inline nlohmann::json LookAtPage(const std::string& file, const std::string& probe, bool is_dark,
                                 int width) {
  std::string page = ReadFile(file);
  page.insert(page.find("<title>"),
              "<script>errors = []; onerror = (e) => errors.push(e)</script>");
  WriteFile("probed.html", page + "<script>" + ReadFile(TEST_SOURCES "/support/page_probe.js") +
                               ReadFile(TEST_SOURCES "/e2e/" + probe) + "</script>");
  const Variable home("HOME", std::filesystem::current_path());
  const std::string dom =
      Succeed({"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server",
               "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking",
               "--disable-component-update", "--disable-features=MediaRouter",
               "--disable-dev-shm-usage", fmt::format("--window-size={},900", width),
               fmt::format("--blink-settings=preferredColorScheme={}", is_dark ? 0 : 1),
               "--dump-dom", "probed.html"});
  const auto seen =
      nlohmann::json::parse(dom.substr(dom.find('{'), dom.rfind('}') + 1 - dom.find('{')));
  CHECK(seen["errors"].empty());
  CHECK(seen["requests"] == 0);
  CHECK(seen["scripts_and_images"] == 3);
  CHECK(seen["is_dark"] == is_dark);
  CHECK(seen["least_contrast"] >= 4.5);
  CHECK(seen["scrolls_sideways"] == false);
  CHECK(seen["clipped_marks"] == Words());
  CHECK(seen["broken_links"] == 0);
  return seen;
}

}  // namespace tiletune
