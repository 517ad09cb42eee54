#pragma once

#include <algorithm>
#include <cstdlib>
#include <span>

namespace opstat::adapters {

// A list of plain items that needs neither libstdc++ nor a constructor. It keeps its memory.
template <typename Item>
class Buffer {
 public:
  // Returns false if there is no memory for them.
  bool append(std::span<const Item> items) {
    if (size_ + items.size() > capacity_) {
      const size_t capacity = 2 * (size_ + items.size());
      void* grown = std::realloc(items_, capacity * sizeof(Item));
      if (!grown) return false;
      items_ = static_cast<Item*>(grown);
      capacity_ = capacity;
    }
    std::copy(items.begin(), items.end(), end());
    size_ += items.size();
    return true;
  }
  void clear() { size_ = 0; }

  Item* begin() const { return items_; }
  Item* end() const { return items_ + size_; }
  size_t size() const { return size_; }

 private:
  Item* items_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace opstat::adapters
