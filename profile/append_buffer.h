// A vector for hot loops: it makes room for many elements at once, and the loop then writes them in
// place, with no check and no copy for each. The room is not initialised.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

namespace opstat::profile {

template <typename T>
class AppendBuffer {
  static_assert(std::is_trivially_copyable_v<T>);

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
  ~AppendBuffer() { std::allocator<T>().deallocate(room_.data(), room_.size()); }

  // Returns the end. Up to so many elements may be written there, and then kept by end_at().
  T* make_room(size_t count) {
    if (size_ + count > capacity()) move_to(std::max(size_ + count, 2 * size_));
    return room_.data() + size_;
  }
  void end_at(const T* end) { size_ = static_cast<size_t>(end - room_.data()); }
  void append(std::span<const T> more) { end_at(copy(more, make_room(more.size()))); }
  void clear() { size_ = 0; }
  void drop_front(size_t count) {
    if (count) end_at(copy(all().subspan(count), room_.data()));
  }
  void shrink_to_fit() { move_to(size_); }

  size_t size() const { return size_; }
  size_t capacity() const { return room_.size(); }
  const T& operator[](size_t index) const { return all()[index]; }
  std::span<const T> all() const { return {room_.data(), size_}; }

 private:
  // std::copy goes element by element for a type whose members have initialisers.
  static T* copy(std::span<const T> from, T* to) {
    if (!from.empty()) std::memmove(to, from.data(), from.size_bytes());
    return to + from.size();
  }
  [[gnu::noinline]] void move_to(size_t capacity) {
    const std::span<T> room(std::allocator<T>().allocate(capacity), capacity);
    copy(all(), room.data());
    std::allocator<T>().deallocate(room_.data(), room_.size());
    room_ = room;
  }

  std::span<T> room_;
  size_t size_ = 0;
};

}  // namespace opstat::profile
