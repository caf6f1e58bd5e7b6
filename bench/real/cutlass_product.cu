// CUTLASS's pipelined product of half floats on tensor cores.
#include <cutlass/gemm/device/gemm.h>

using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Product = cutlass::gemm::device::Gemm<Half, Rows, Half, cutlass::layout::ColumnMajor, Half, Rows, float,
                                            cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80>;

cutlass::Status multiply(const Half *a, const Half *b, Half *c, int m, int n, int k) {
  return Product()({{m, n, k}, {a, k}, {b, k}, {c, n}, {c, n}, {1, 0}});
}
