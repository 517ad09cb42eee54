// The ops, shapes and phases of one process, and the paths by which its ops nest.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "profile/input.h"
#include "profile/shared_vector.h"

namespace opstat::profile {

using PathId = uint32_t;

// Whatever is past a limit shares these.
inline constexpr OpId kOtherOp = 0;
inline constexpr LabelId kOtherLabel = 1;
inline constexpr PathId kOtherPath = 1;

inline constexpr LabelId kNoLabel = 0;
inline constexpr PathId kRootPath = 0;

// The numbers are those of <opstat/adapter.h>, and of reports.
enum class Role : uint8_t { kLayer = 0, kKernel = 1, kOpaque = 2, kEstimated = 3 };

struct Op {
  std::string name;
  std::string type;
  std::vector<std::pair<std::string, std::string>> details;
  std::optional<Work> work;
  Role role = Role::kLayer;
  uint64_t revision = 0;         // that of the names, when it last changed
  uint32_t works_stated = 0;     // different ones
  bool has_marked_pool = false;  // threads without markers do not work for it
};

struct ShapeWork {
  OpId op = kOtherOp;
  LabelId shape = kNoLabel;
  Work work;
  uint64_t revision = 0;
};

struct Path {
  PathId parent = kRootPath;
  OpId op = kOtherOp;
  uint32_t depth = 0;
  bool recursive = false;  // its op is also further out
};

// The names that there are so far. A copy is cheap, and another thread may read it.
class NameList {
 public:
  const Op& op(OpId id) const { return ops_[id]; }
  const std::string& label(LabelId id) const { return labels_[id]; }
  const Path& path(PathId id) const { return paths_[id]; }
  size_t op_count() const { return ops_.size(); }
  size_t label_count() const { return labels_.size(); }
  size_t path_count() const { return paths_.size(); }
  const SharedVector<ShapeWork>& work_of_shapes() const { return work_of_shapes_; }
  const std::map<std::string, std::string>& runtimes() const { return runtimes_; }
  const std::vector<std::string>& notes() const { return notes_; }

  // Whether anything was past a limit.
  bool overflowed() const { return overflowed_; }
  // It grows with each change.
  uint64_t revision() const { return revision_; }

 private:
  friend class Names;

  SharedVector<Op> ops_;
  SharedVector<std::string> labels_;
  SharedVector<Path> paths_;
  SharedVector<ShapeWork> work_of_shapes_;
  std::map<std::string, std::string> runtimes_;  // each with its version
  std::vector<std::string> notes_;
  bool overflowed_ = false;
  uint64_t revision_ = 0;
};

// Adds to the list, and finds things in it. All text given to it must be valid UTF-8.
class Names : public NameList {
 public:
  static constexpr size_t kMostOps = 65'536;
  static constexpr size_t kMostLabels = 65'536;
  static constexpr size_t kMostPaths = 65'536;
  static constexpr size_t kDeepestPath = 256;
  static constexpr size_t kMostDetails = 64;  // of one op
  static constexpr size_t kMostNotes = 16;    // and runtimes
  static constexpr size_t kMostWorkEntries = 262'144;
  static constexpr size_t kMostTextBytes = size_t{64} << 20;

  // Is asked before so many more units are used: one for an entry, and one for 256 bytes of text.
  using Budget = std::function<bool(size_t units)>;

  Names();
  void set_budget(Budget budget) { budget_ = std::move(budget); }
  // For memory that is kept elsewhere.
  bool admit_unit() { return admit(true, 0); }
  size_t units() const { return units_; }

  OpId intern_op(const std::string& name, const std::string& type);
  LabelId intern_label(const std::string& text);
  PathId intern_path(PathId parent, OpId op);
  // The same, but quicker, and kOtherPath if the op is among those around it.
  PathId intern_plain_path(PathId parent, OpId op) {
    if (op >= latest_paths_.size() || latest_paths_[op].first != parent)
      find_plain_path(parent, op);
    return latest_paths_[op].second;
  }
  void set_detail(OpId op, const std::string& key, const std::string& value);
  // Of the calls with this shape, or with kNoLabel of all others.
  void set_work(OpId op, LabelId shape, Work work);
  void forget_work(OpId op) { ops_.change(op).work.reset(); }
  void set_role(OpId op, Role role);
  void set_marked_pool(OpId op) {
    if (op != kOtherOp) has_marked_pools_ = ops_.change(op).has_marked_pool = true;
  }
  bool has_marked_pools() const { return has_marked_pools_; }
  void set_runtime(const std::string& name, const std::string& version);
  void add_note(const std::string& note);
  void set_overflowed();

  std::optional<Work> work_of_shape(OpId op, LabelId shape) const;
  // The revision at which any shape's work last changed.
  uint64_t work_revision() const { return work_revision_; }

 private:
  bool admit(bool below_limit, size_t text_bytes);
  void find_plain_path(PathId parent, OpId op);

  std::map<std::pair<std::string, std::string>, OpId> op_ids_;
  std::unordered_map<std::string, LabelId> label_ids_;
  std::unordered_map<uint64_t, PathId> path_ids_;
  // By op: a parent, and the plain path under it.
  std::vector<std::pair<PathId, PathId>> latest_paths_;
  std::unordered_map<uint64_t, size_t> work_indices_;
  uint64_t work_revision_ = 0;
  bool has_marked_pools_ = false;
  Budget budget_;
  size_t units_ = 0;
  size_t text_bytes_ = 0;
};

}  // namespace opstat::profile
