#include "profile/names.h"

#include <algorithm>
#include <utility>

namespace opstat::profile {

Names::Names() : label_ids_{{"", kNoLabel}} {
  ops_.push_back({"(other)", "", {}, {}});
  for (const char* label : {"", "(other)"}) {
    labels_.push_back(label);
    paths_.push_back({});
  }
}

void Names::set_overflowed() { revision_ += !std::exchange(overflowed_, true); }

bool Names::admit(bool below_limit, size_t text_bytes) {
  const size_t units = 1 + text_bytes / 256;
  if (!below_limit || text_bytes_ + text_bytes > kMostTextBytes || (budget_ && !budget_(units))) {
    set_overflowed();
    return false;
  }
  ++revision_;
  units_ += units;
  text_bytes_ += text_bytes;
  return true;
}

OpId Names::intern_op(const std::string& name, const std::string& type) {
  std::pair key(name, type);
  if (const auto found = op_ids_.find(key); found != op_ids_.end()) return found->second;
  if (!admit(ops_.size() <= kMostOps, name.size() + type.size())) return kOtherOp;
  ops_.push_back({name, type, {}, {}, Role::kLayer, revision_});
  return op_ids_[std::move(key)] = static_cast<OpId>(ops_.size() - 1);
}

LabelId Names::intern_label(const std::string& text) {
  if (const auto found = label_ids_.find(text); found != label_ids_.end()) return found->second;
  if (!admit(labels_.size() < kMostLabels, text.size())) return kOtherLabel;
  labels_.push_back(text);
  return label_ids_[text] = static_cast<LabelId>(labels_.size() - 1);
}

PathId Names::intern_path(PathId parent, OpId op) {
  const uint64_t key = uint64_t{parent} << 32 | op;
  if (const auto found = path_ids_.find(key); found != path_ids_.end()) return found->second;
  const uint32_t depth = paths_[parent].depth + 1;
  if (parent == kOtherPath || depth > kDeepestPath || !admit(paths_.size() < kMostPaths, 0)) {
    return kOtherPath;
  }
  PathId outer = parent;
  while (outer != kRootPath && paths_[outer].op != op) outer = paths_[outer].parent;
  paths_.push_back({parent, op, depth, outer != kRootPath});
  return path_ids_[key] = static_cast<PathId>(paths_.size() - 1);
}

void Names::find_plain_path(PathId parent, OpId op) {
  if (op >= latest_paths_.size()) latest_paths_.resize(op + 1, {kOtherPath, kOtherPath});
  const PathId path = intern_path(parent, op);
  latest_paths_[op] = {parent, paths_[path].recursive ? kOtherPath : path};
}

void Names::set_detail(OpId op, const std::string& key, const std::string& value) {
  if (op == kOtherOp) return;
  auto& details = ops_.change(op).details;
  const auto found = std::find_if(details.begin(), details.end(),
                                  [&](const auto& detail) { return detail.first == key; });
  if (found == details.end()) {
    if (admit(details.size() < kMostDetails, key.size() + value.size())) {
      details.emplace_back(key, value);
    }
  } else if (admit(true, minus_or_zero(value.size(), found->second.size()))) {
    found->second = value;
  }
  ops_.change(op).revision = revision_;
}

void Names::set_work(OpId op, LabelId shape, Work work) {
  if (op == kOtherOp || shape == kOtherLabel) return;
  if (work.weight_bytes > work.bytes || work.kv_cache_bytes > work.bytes - work.weight_bytes ||
      work.activation_bytes > work.bytes - work.weight_bytes - work.kv_cache_bytes)
    work.weight_bytes = work.kv_cache_bytes = work.activation_bytes = 0;
  if (shape == kNoLabel) {
    // A program may correct itself once. More values are for single calls, and which is not known:
    // an older header and a simulation put them here, and not into the ring.
    Op& stated = ops_.change(op);
    stated.works_stated += stated.work != work;
    stated.work = stated.works_stated <= 2 ? std::optional(work) : std::nullopt;
    stated.revision = ++revision_;
  } else if (admit(work_of_shapes_.size() < kMostWorkEntries, 0)) {
    const auto [entry, added] =
        work_indices_.try_emplace(uint64_t{op} << 32 | shape, work_of_shapes_.size());
    if (added) work_of_shapes_.push_back({});
    work_of_shapes_.change(entry->second) = {op, shape, work, work_revision_ = revision_};
  }
}

std::optional<Work> Names::work_of_shape(OpId op, LabelId shape) const {
  const auto found = work_indices_.find(uint64_t{op} << 32 | shape);
  if (found == work_indices_.end()) return std::nullopt;
  return work_of_shapes_[found->second].work;
}

void Names::set_role(OpId op, Role role) {
  if (op == kOtherOp) return;
  ops_.change(op).role = role;
  ops_.change(op).revision = ++revision_;
}

void Names::set_runtime(const std::string& name, const std::string& version) {
  if (admit(runtimes_.contains(name) || runtimes_.size() < kMostNotes,
            name.size() + version.size()))
    runtimes_[name] = version;
}

void Names::add_note(const std::string& note) {
  if (std::count(notes_.begin(), notes_.end(), note) == 0 &&
      admit(notes_.size() < kMostNotes, note.size()))
    notes_.push_back(note);
}

}  // namespace opstat::profile
