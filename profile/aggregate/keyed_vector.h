// Elements in the order in which their keys first came, with a hash table over them.
//
// A model runs its ops in the same order in each inference. So the element after the last one that
// was found is tried first, which mostly saves the hash table's cache miss.
#pragma once

#include <optional>

#include "profile/shared_vector.h"

namespace opstat::profile {

inline uint64_t hash_of(std::initializer_list<uint32_t> parts) {
  uint64_t hash = 0;
  for (const uint32_t part : parts) hash = (hash + part) * 0x9e3779b97f4a7c15;
  return hash >> 32;
}

// An element has a `key`, and that has a hash().
template <typename Element>
class KeyedVector {
 public:
  using Key = decltype(Element::key);

  const SharedVector<Element>& elements() const { return elements_; }
  size_t size() const { return elements_.size(); }

  [[gnu::always_inline]] Element* find(const Key& key) {
    if (next_ >= size()) next_ = 0;
    if (size() == 0) return nullptr;
    Element* next = &elements_.change(next_++);
    return next->key == key ? next : look_up(Key(key));
  }

  // The key must be new.
  Element& add(const Key& key) {
    if (2 * size() >= slots_.size()) {
      slots_.assign(std::max<size_t>(2 * slots_.size(), 16), 0);
      for (uint32_t index = 0; index < size(); ++index)
        slots_[slot_of(elements_[index].key)] = index + 1;
    }
    slots_[slot_of(key)] = static_cast<uint32_t>(size() + 1);
    return elements_.push_back({key});
  }

 private:
  [[gnu::noinline]] Element* look_up(const Key& key) {
    const uint32_t found = slots_[slot_of(key)];
    next_ = found ? found : next_ - 1;
    return found ? &elements_.change(found - 1) : nullptr;
  }

  size_t slot_of(const Key& key) const {
    const size_t mask = slots_.size() - 1;
    size_t slot = key.hash() & mask;
    while (slots_[slot] && elements_[slots_[slot] - 1].key != key) slot = (slot + 1) & mask;
    return slot;
  }

  SharedVector<Element> elements_;
  std::vector<uint32_t> slots_;  // an element's index plus 1
  size_t next_ = 0;
};

}  // namespace opstat::profile
