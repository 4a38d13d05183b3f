#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace exec_server {

// A share of something scarce, within the share of its parent. Any thread may use it.
class Quota {
 public:
  explicit Quota(std::size_t limit, Quota* parent = nullptr) : limit_(limit), parent_(parent) {}
  Quota(const Quota&) = delete;
  Quota& operator=(const Quota&) = delete;

  bool has_room(std::size_t amount) const {
    if (used_ + amount > limit_) return false;
    if (parent_ == nullptr) return true;
    // The last eighth of the whole is for those who hold little, so the greedy cannot starve them.
    const std::size_t whole = parent_->limit_;
    const bool is_heavy = used_ + amount > std::max<std::size_t>(whole / 64, 1);
    const bool is_in_reserve =
        parent_->parent_ == nullptr && parent_->used_ + amount > whole - whole / 8;
    return !(is_heavy && is_in_reserve) && parent_->has_room(amount);
  }

  std::size_t used() const { return used_; }
  std::size_t limit() const { return limit_; }
  std::size_t overall_limit() const {
    return parent_ != nullptr ? parent_->overall_limit() : limit_;
  }

 private:
  friend class Lease;

  std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
  Quota* parent_;
};

// An amount held from a quota, and given back on destruction.
class Lease {
 public:
  explicit Lease(Quota& quota, std::size_t amount = 0) : quota_(quota) { resize(amount); }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { resize(0); }

  [[nodiscard]] bool try_resize(std::size_t amount) {
    const std::size_t before = amount_;
    if (amount > before && !quota_.has_room(amount - before)) return false;
    resize(amount);
    // Another thread may have taken the same room meanwhile.
    if (amount <= before || quota_.has_room(0)) return true;
    resize(before);
    return false;
  }

  // Whether or not there is room: for what is held already and cannot be refused.
  void resize(std::size_t amount) {
    if (amount == amount_) return;
    for (Quota* quota = &quota_; quota != nullptr; quota = quota->parent_) {
      quota->used_.fetch_add(amount - amount_, std::memory_order_relaxed);
    }
    amount_ = amount;
  }

  const Quota& quota() const { return quota_; }
  std::size_t amount() const { return amount_; }

 private:
  Quota& quota_;
  std::size_t amount_ = 0;
};

}  // namespace exec_server
