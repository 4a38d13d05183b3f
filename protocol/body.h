#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace exec_server {

// Bytes that are still arriving. Its one reader pauses it by leaving them where they are.
class BodySource {
 public:
  class Reader {
   public:
    // There are more bytes, or the end has come. Never called from inside a method of the source.
    virtual void on_body_ready() = 0;

   protected:
    ~Reader() = default;
  };

  virtual void set_reader(Reader* reader) = 0;  // null before the reader goes
  // The next bytes. Consuming them may bring more to light.
  virtual std::string_view available() const = 0;
  virtual void consume(std::size_t count) = 0;
  virtual std::uint64_t consumed() const = 0;
  // Nothing follows what is available, and the body is whole. One that breaks off never ends.
  virtual bool has_ended() const = 0;

 protected:
  ~BodySource() = default;
};

// A request's body: a view of all its bytes, or a source. Either outlives it.
class Body {
 public:
  Body() = default;
  Body(std::string_view bytes) : bytes_(bytes), length_(bytes.size()) {}
  Body(BodySource& source, std::optional<std::uint64_t> length)
      : source_(&source), length_(length) {}

  std::string_view bytes() const { return bytes_; }  // empty if there is a source
  BodySource* source() const { return source_; }
  std::optional<std::uint64_t> length() const { return length_; }
  bool is_empty() const { return length_ == 0U; }
  // For a 307 or a resend.
  bool can_be_read_again() const { return source_ == nullptr || source_->consumed() == 0; }

 private:
  std::string_view bytes_;
  BodySource* source_ = nullptr;
  std::optional<std::uint64_t> length_ = 0;
};

}  // namespace exec_server
