#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

namespace tiletune {

// A queue between threads.
template <typename T>
class Mailbox {
 public:
  void Post(T item) {
    const std::scoped_lock lock(mutex_);
    items_.push_back(std::move(item));
    posted_.notify_one();
  }

  // Gives up after a moment, so that the caller can look out for an interrupt.
  std::optional<T> Take() {
    std::unique_lock lock(mutex_);
    posted_.wait_for(lock, std::chrono::milliseconds(50),
                     [&] { return is_closed_ || !items_.empty(); });
    if (items_.empty()) return std::nullopt;
    std::optional<T> item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

  // From now on, Take does not wait.
  void Close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    posted_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<T> items_;
  bool is_closed_ = false;
};

}  // namespace tiletune
