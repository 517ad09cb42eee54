// A vector for hot loops: it makes room for many elements at once, and the loop then writes them in
// place, with no check and no copy for each.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace opstat::profile {

template <typename T>
class AppendBuffer {
 public:
  AppendBuffer() = default;
  AppendBuffer(const AppendBuffer& other) { append(other.all()); }
  AppendBuffer(AppendBuffer&& other) noexcept { *this = std::move(other); }
  AppendBuffer& operator=(const AppendBuffer&) = delete;
  AppendBuffer& operator=(AppendBuffer&& other) noexcept {
    std::swap(room_, other.room_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~AppendBuffer() = default;

  // Returns the end. Up to so many elements may be written there, and then kept by end_at().
  T* make_room(size_t count) {
    if (size_ + count > room_.size()) room_.resize(size_ + count);
    return room_.data() + size_;
  }
  void end_at(const T* end) { size_ = static_cast<size_t>(end - room_.data()); }
  void append(std::span<const T> more) {
    end_at(std::ranges::copy(more, make_room(more.size())).out);
  }
  void clear() { size_ = 0; }

  std::span<const T> all() const { return {room_.data(), size_}; }

 private:
  std::vector<T> room_;
  size_t size_ = 0;
};

}  // namespace opstat::profile
