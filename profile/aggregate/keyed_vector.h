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

  // A copy of them may be kept.
  const SharedVector<Element>& elements() const {
    cursor_.next = cursor_.end = nullptr;
    return elements_;
  }
  size_t size() const { return elements_.size(); }

  [[gnu::always_inline]] Element* find(const Key& key) {
    Element* next = cursor_.next;
    if (next != cursor_.end && next->key == key) {
      for (size_t offset = 0; offset < sizeof(Element); offset += 64)
        __builtin_prefetch(reinterpret_cast<const char*>(next + 1) + offset + 512, 1);
      return cursor_.next++;
    }
    return next && next[-1].key == key ? next - 1 : look_up(Key(key));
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

  // Points into elements that no copy shares. So making a copy ends it, in the original too.
  struct Cursor {
    Cursor() = default;
    Cursor(const Cursor& other) { other.next = other.end = nullptr; }
    Cursor& operator=(const Cursor& other) {  // NOLINT(*-unhandled-self-assignment)
      next = end = other.next = other.end = nullptr;
      return *this;
    }
    ~Cursor() = default;

    mutable Element* next = nullptr;  // just after the last one that was found
    mutable Element* end = nullptr;
    size_t index_of_end = 0;
  };

  [[gnu::noinline]] Element* look_up(const Key& key) {
    if (size() == 0) return nullptr;
    size_t index = cursor_.index_of_end < size() ? cursor_.index_of_end : 0;
    if (cursor_.next != cursor_.end || elements_[index].key != key) {
      index = slot_of(key).number;
      if (index-- == 0) return nullptr;
    }
    const std::span<Element> from = elements_.change_from(index);
    cursor_.next = from.data() + 1;
    cursor_.end = from.data() + from.size();
    cursor_.index_of_end = index + from.size();
    return from.data();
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
  Cursor cursor_;
};

}  // namespace opstat::profile
