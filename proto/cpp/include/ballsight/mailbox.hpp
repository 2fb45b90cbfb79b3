// Hands the newest value from one thread to another through three slots, so that neither ever waits.
#pragma once

#include <array>
#include <atomic>

namespace ballsight {

template <class Value> class Mailbox {
 public:
  Value& draft() noexcept { return slots_[draft_]; }
  void post() noexcept { draft_ = waiting_.exchange(draft_ | kFresh, std::memory_order_acq_rel) & ~kFresh; }

  // It stays as it is until the next call.
  const Value& collect() noexcept {
    if (waiting_.load(std::memory_order_relaxed) & kFresh) held_ = waiting_.exchange(held_, std::memory_order_acq_rel) & ~kFresh;
    return slots_[held_];
  }

 private:
  static constexpr unsigned kFresh = 4;
  std::array<Value, 3> slots_{};
  unsigned draft_ = 0, held_ = 1;
  std::atomic<unsigned> waiting_{2};
};

}  // namespace ballsight
