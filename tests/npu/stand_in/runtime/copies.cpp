// libopapi.so: the built-in operators that move data, in stream order. host_operators.py has the
// rest. Each is two calls; the first makes an executor, and the second queues it.
#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <map>
#include <memory>
#include <stdexcept>

#include "runtime.h"

extern "C" {
int stand_in_refusing_copies = 0;
}

namespace stand_in {
namespace {

struct Tensor {
  void* storage;
  at::ScalarType dtype;
  std::vector<int64_t> sizes, strides;
  int64_t offset;
  bool is_nz;
};
using Executor = std::function<void()>;

constexpr int64_t kFractal = 16;

// Both sides of a copy to or from FRACTAL_NZ are seen as (rows, columns / 16, 16). That format
// stores a matrix as strips of 16 columns, one after the other.
at::Tensor OnHost(const Tensor& tensor, bool as_strips) {
  auto* first = static_cast<char*>(tensor.storage) + tensor.offset * at::elementSize(tensor.dtype);
  const at::Tensor plain = at::from_blob(first, tensor.sizes, tensor.strides, tensor.dtype);
  if (!as_strips) return plain;
  if (plain.dim() != 2 || plain.size(0) % kFractal != 0 || plain.size(1) % kFractal != 0) {
    throw std::invalid_argument("the stand-in has FRACTAL_NZ only for matrices of whole fractals");
  }
  if (!tensor.is_nz) return plain.unflatten(1, {-1, kFractal});
  return plain.view({-1, plain.size(0), kFractal}).transpose(0, 1);
}

int PlanCopy(const Tensor* to, const Tensor* from, uint64_t* workspace, Executor** executor) {
  *workspace = 0;
  *executor = new Executor([to = *to, from = *from] {
    // This runs inside some other operator's wait, and must not meet that one's modes.
    const c10::impl::ForceDispatchKeyGuard plain(c10::default_included_set,
                                                 c10::default_excluded_set);
    const bool as_strips = to.is_nz || from.is_nz;
    OnHost(to, as_strips).copy_(OnHost(from, as_strips).clone());
  });
  return ACL_SUCCESS;
}

int Queue(Executor* executor, aclrtStream stream) {
  if (stand_in_refusing_copies) return Fail(ACL_ERROR_RT_INTERNAL_ERROR);
  return Submit(stream, *std::unique_ptr<Executor>(executor));
}

}  // namespace

extern "C" {

Tensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType dtype,
                        const int64_t* strides, int64_t offset, aclFormat format, const int64_t*,
                        uint64_t, void* storage) {
  static const std::map<aclDataType, at::ScalarType> kTypes = {
      {ACL_FLOAT, at::kFloat},   {ACL_FLOAT16, at::kHalf}, {ACL_BF16, at::kBFloat16},
      {ACL_DOUBLE, at::kDouble}, {ACL_BOOL, at::kBool},    {ACL_UINT8, at::kByte},
      {ACL_INT16, at::kShort},   {ACL_INT32, at::kInt},    {ACL_INT64, at::kLong}};
  return new Tensor{storage,
                    kTypes.at(dtype),
                    {sizes, sizes + rank},
                    {strides, strides + rank},
                    offset,
                    format == ACL_FORMAT_FRACTAL_NZ};
}

int aclDestroyTensor(const Tensor* tensor) {
  delete tensor;
  return ACL_SUCCESS;
}

int aclnnInplaceCopyGetWorkspaceSize(const Tensor* to, const Tensor* from, uint64_t* workspace,
                                     Executor** executor) {
  return PlanCopy(to, from, workspace, executor);
}

int aclnnCastGetWorkspaceSize(const Tensor* from, aclDataType, const Tensor* to,
                              uint64_t* workspace, Executor** executor) {
  return PlanCopy(to, from, workspace, executor);
}

int aclnnNpuFormatCastGetWorkspaceSize(const Tensor* from, const Tensor* to, uint64_t* workspace,
                                       Executor** executor) {
  return PlanCopy(to, from, workspace, executor);
}

int aclnnNpuFormatCastCalculateSizeAndFormat(const Tensor* from, int format, int, int64_t** shape,
                                             uint64_t* rank, int* chosen_format) {
  const int64_t rows = from->sizes.at(0), columns = from->sizes.at(1);
  const bool to_nz = format == ACL_FORMAT_FRACTAL_NZ;
  *shape = to_nz ? new int64_t[4]{columns / kFractal, rows / kFractal, kFractal, kFractal}
                 : new int64_t[2]{rows, columns};
  *rank = to_nz ? 4 : 2;
  *chosen_format = format;
  return ACL_SUCCESS;
}

int aclnnInplaceCopy(void*, uint64_t, Executor* copy, aclrtStream on) { return Queue(copy, on); }
int aclnnCast(void*, uint64_t, Executor* copy, aclrtStream on) { return Queue(copy, on); }
int aclnnNpuFormatCast(void*, uint64_t, Executor* copy, aclrtStream on) { return Queue(copy, on); }

}  // extern "C"
}  // namespace stand_in
