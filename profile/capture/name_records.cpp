#include "profile/capture/name_records.h"

#include "opstat/v1/capture.pb.h"
#include "profile/report/describe.h"

namespace opstat::profile {
namespace {

// One op can add 2.1 MB to this: 64 details, with every byte escaped.
constexpr size_t kRecordBytes = size_t{1} << 20;
constexpr size_t kBytesOfNumbers = 32;

void describe_work(const Work& work, v1::Work& out) {
  out.set_flops(work.flops);
  out.set_bytes(work.bytes);
  out.set_weight_bytes(work.weight_bytes);
  out.set_kv_cache_bytes(work.kv_cache_bytes);
  out.set_activation_bytes(work.activation_bytes);
  if (work.type) out.add_types(Work::kTypes.at(work.type));
}

Work read_work(const v1::Work& from) {
  Work work{from.flops(), from.bytes(), from.weight_bytes(), from.kv_cache_bytes(),
            from.activation_bytes()};
  for (size_t type = 1; type < Work::kTypes.size() && from.types_size() == 1; ++type) {
    if (from.types(0) == Work::kTypes[type]) work.type = static_cast<uint8_t>(type);
  }
  return work;
}

bool read_op(const v1::Record::Names::NumberedOp& numbered, Names& names) {
  const v1::Op& op = numbered.op();
  const OpId id = numbered.number();
  if (id == kOtherOp || names.intern_op(op.name(), op.type()) != id) return false;
  for (const v1::Op::Detail& detail : op.details())
    names.set_detail(id, detail.key(), detail.value());
  if (v1::Op::Role_IsValid(op.role())) names.set_role(id, static_cast<Role>(op.role()));
  if (numbered.has_work()) {
    names.set_work(id, kNoLabel, read_work(numbered.work()));
  } else {
    names.forget_work(id);
  }
  return true;
}

}  // namespace

void NameWriter::write(const NameList& names, uint32_t process, Records& out) const {
  v1::Record record;
  record.set_process(process);
  size_t bytes = 0;
  const auto with_room = [&](size_t added) -> v1::Record::Names& {
    if (bytes >= kRecordBytes) {
      out.push_back(record.SerializeAsString());
      record.clear_names();
      bytes = 0;
    }
    bytes += added + kBytesOfNumbers;
    return *record.mutable_names();
  };

  for (OpId id = kOtherOp + 1; id < names.op_count(); ++id) {
    const Op& op = names.op(id);
    if (op.revision <= revision_) continue;
    v1::Record::Names::NumberedOp& numbered = *with_room(0).add_ops();
    numbered.set_number(id);
    describe_op(op, *numbered.mutable_op());
    if (op.work) describe_work(*op.work, *numbered.mutable_work());
    bytes += numbered.ByteSizeLong();
  }
  for (size_t id = labels_; id < names.label_count(); ++id) {
    const std::string& label = names.label(static_cast<LabelId>(id));
    with_room(label.size()).add_labels(label);
  }
  for (size_t id = paths_; id < names.path_count(); ++id) {
    const Path& path = names.path(static_cast<PathId>(id));
    v1::Record::Names& added = with_room(0);
    added.add_paths(path.parent);
    added.add_paths(path.op);
  }
  for (size_t index = 0; index < names.work_of_shapes().size(); ++index) {
    const ShapeWork& entry = names.work_of_shapes()[index];
    if (entry.revision <= revision_) continue;
    v1::Record::Names::ShapeWork& added = *with_room(0).add_shape_work();
    added.set_op(entry.op);
    added.set_shape(entry.shape);
    describe_work(entry.work, *added.mutable_work());
    bytes += added.work().ByteSizeLong();
  }
  v1::Record::Names& last = with_room(0);
  last.mutable_runtimes()->insert(names.runtimes().begin(), names.runtimes().end());
  last.mutable_notes()->Add(names.notes().begin(), names.notes().end());
  last.set_overflowed(names.overflowed());
  out.push_back(record.SerializeAsString());
}

bool read_names(const v1::Record_Names& record, Names& names) {
  for (const auto& numbered : record.ops()) {
    if (!read_op(numbered, names)) return false;
  }
  for (const std::string& label : record.labels()) {
    const size_t next = names.label_count();
    if (names.intern_label(label) != next) return false;
  }
  for (int index = 0; index + 1 < record.paths_size(); index += 2) {
    const size_t next = names.path_count();
    const PathId parent = record.paths(index);
    const OpId op = record.paths(index + 1);
    if (parent >= next || op >= names.op_count() || names.intern_path(parent, op) != next)
      return false;
  }
  for (const auto& entry : record.shape_work()) {
    if (entry.op() >= names.op_count()) return false;
    names.set_work(entry.op(), entry.shape(), read_work(entry.work()));
  }
  for (const auto& runtime : record.runtimes()) names.set_runtime(runtime.first, runtime.second);
  for (const std::string& note : record.notes()) names.add_note(note);
  if (record.overflowed()) names.set_overflowed();
  return true;
}

}  // namespace opstat::profile
