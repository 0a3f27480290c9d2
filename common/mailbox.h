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
    ++takers_;
    posted_.wait_for(lock, std::chrono::milliseconds(50),
                     [&] { return is_closed_ || !items_.empty(); });
    --takers_;
    return items_.empty() ? std::nullopt : Pop();
  }

  // Does not wait, and leaves an item for each thread that does.
  std::optional<T> TakeLeftOver() {
    const std::scoped_lock lock(mutex_);
    return items_.size() <= takers_ ? std::nullopt : Pop();
  }

  bool IsEmpty() {
    const std::scoped_lock lock(mutex_);
    return items_.empty();
  }

  // From now on, Take does not wait.
  void Close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    posted_.notify_all();
  }

 private:
  std::optional<T> Pop() {
    std::optional<T> item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<T> items_;
  size_t takers_ = 0;
  bool is_closed_ = false;
};

}  // namespace tiletune
