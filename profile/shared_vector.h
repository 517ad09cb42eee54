// A vector whose copies share their elements until one of them changes some.
//
// A report is made on another thread than the one that counts. Copying a large profile for it would
// hold the counting up for tens of milliseconds; copying this takes one pointer for 32 elements.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <vector>

namespace opstat::profile {

template <typename T>
class SharedVector {
 public:
  static constexpr size_t kChunk = 32;

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T& operator[](size_t index) const { return (*chunks_[index / kChunk].all)[index % kChunk]; }

  [[gnu::always_inline]] T& change(size_t index) {
    Chunk& chunk = chunks_[index / kChunk];
    if (chunk.may_be_shared) chunk.make_own();
    return (*chunk.all)[index % kChunk];
  }
  // That element, and those that follow it in memory.
  std::span<T> change_from(size_t index) {
    return {&change(index), std::min(size_ - index, kChunk - index % kChunk)};
  }
  T& push_back(T element) {
    if (size_ % kChunk == 0) chunks_.emplace_back();
    return change(size_++) = std::move(element);
  }

 private:
  using Elements = std::array<T, kChunk>;

  struct Chunk {
    Chunk() : all(std::make_shared<Elements>()) {}
    Chunk(const Chunk& other) : all(other.all), may_be_shared(true) { other.may_be_shared = true; }
    Chunk(Chunk&&) noexcept = default;
    Chunk& operator=(Chunk other) noexcept {
      all = std::move(other.all);
      may_be_shared = other.may_be_shared;
      return *this;
    }
    ~Chunk() = default;

    [[gnu::noinline]] void make_own() {
      // Taking a reference orders this thread after any that has just dropped its own.
      if (std::shared_ptr(all).use_count() > 2) all = std::make_shared<Elements>(*all);
      may_be_shared = false;
    }

    std::shared_ptr<Elements> all;
    mutable bool may_be_shared = false;
  };

  std::vector<Chunk> chunks_;
  size_t size_ = 0;
};

}  // namespace opstat::profile
