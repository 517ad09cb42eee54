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

// An element has a `key`, and that has a hash(). There may be 16 million of them.
template <typename Element>
class KeyedVector {
 public:
  using Key = decltype(Element::key);

  const SharedVector<Element>& elements() const { return elements_; }
  size_t size() const { return elements_.size(); }

  [[gnu::always_inline]] Element* find(const Key& key) {
    constexpr size_t kAhead = 6;
    if (next_ >= size()) next_ = 0;
    if (size() == 0) return nullptr;
    if (next_ + kAhead < size()) elements_.prefetch(next_ + kAhead);
    Element* next = &elements_.change(next_++);
    return next->key == key ? next : look_up(Key(key));
  }

  // The key must be new.
  Element& add(const Key& key) {
    if (2 * size() >= slots_.size()) {
      slots_.assign(std::max<size_t>(2 * slots_.size(), 16), {});
      for (size_t index = 0; index < size(); ++index) fill_slot(elements_[index].key, index);
    }
    fill_slot(key, size());
    return elements_.push_back({key});
  }

 private:
  struct Slot {
    uint32_t number : 24 = 0;  // an element's index plus 1
    uint32_t tag : 8 = 0;      // of its hash, so that passing over it needs no look at the element
  };
  static uint8_t tag_of(uint64_t hash) { return static_cast<uint8_t>(hash >> 24); }

  [[gnu::noinline]] Element* look_up(const Key& key) {
    const uint32_t found = slot_of(key).number;
    next_ = found ? found : next_ - 1;
    return found ? &elements_.change(found - 1) : nullptr;
  }

  void fill_slot(const Key& key, size_t index) {
    slot_of(key) = {static_cast<uint32_t>(index + 1) & 0xffffff, tag_of(key.hash())};
  }

  Slot& slot_of(const Key& key) {
    const uint64_t hash = key.hash();
    for (uint64_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (!slot.number || (slot.tag == tag_of(hash) && elements_[slot.number - 1].key == key))
        return slot;
    }
  }

  SharedVector<Element> elements_;
  std::vector<Slot> slots_;
  size_t next_ = 0;
};

}  // namespace opstat::profile
