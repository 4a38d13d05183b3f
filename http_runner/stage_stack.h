#pragma once

#include <vector>

#include "http_runner/stage.h"

namespace exec_server {

// Owns stages from the network up. Each may use those below it, and so goes before them.
class StageStack {
 public:
  StageStack() = default;
  StageStack(const StageStack&) = delete;
  ~StageStack() {
    while (!stages_.empty()) {
      stages_.pop_back();
    }
  }

  Stage& top() { return *stages_.back(); }

  void push(std::unique_ptr<Stage> stage) { stages_.push_back(std::move(stage)); }
  template <typename T, typename... Args>
  T* add(Args&&... arguments) {
    push(std::make_unique<T>(std::forward<Args>(arguments)...));
    return static_cast<T*>(&top());
  }

 private:
  std::vector<std::unique_ptr<Stage>> stages_;
};

}  // namespace exec_server
