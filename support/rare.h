#pragma once

#include <memory>
#include <optional>

namespace exec_server {

// An optional that takes only a pointer's room while it is empty, for what few open streams have.
template <typename T>
class Rare {
 public:
  Rare() = default;
  Rare(const Rare& other) : held_(other ? std::make_unique<T>(*other) : nullptr) {}
  Rare(Rare&&) noexcept = default;
  Rare& operator=(Rare&&) noexcept = default;
  Rare& operator=(std::optional<T> value) {
    held_ = value ? std::make_unique<T>(std::move(*value)) : nullptr;
    return *this;
  }

  explicit operator bool() const { return held_ != nullptr; }
  T& operator*() const { return *held_; }
  T* operator->() const { return held_.get(); }

  // Leaves this empty.
  std::optional<T> take() {
    const std::unique_ptr<T> held = std::move(held_);
    return held ? std::optional<T>(std::move(*held)) : std::nullopt;
  }

 private:
  std::unique_ptr<T> held_;
};

}  // namespace exec_server
