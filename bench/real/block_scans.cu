// CUB's block-wide loads, scans and stores, by each algorithm.
#include <cub/block/block_load.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

template <typename T, int Threads, int Items, cub::BlockScanAlgorithm How>
__global__ void scan(const T *in, T *out, int n) {
  using Load = cub::BlockLoad<T, Threads, Items, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<T, Threads, How>;
  using Store = cub::BlockStore<T, Threads, Items, cub::BLOCK_STORE_WARP_TRANSPOSE>;
  __shared__ union {
    typename Load::TempStorage load;
    typename Scan::TempStorage scan;
    typename Store::TempStorage store;
  } room;
  T items[Items];
  int start = blockIdx.x * Threads * Items;
  Load(room.load).Load(in + start, items, n - start, T(0));
  __syncthreads();
  Scan(room.scan).ExclusiveSum(items, items);
  __syncthreads();
  Store(room.store).Store(out + start, items, n - start);
}

#define SCANS(T, Threads, Items)                                                                    \
  template __global__ void scan<T, Threads, Items, cub::BLOCK_SCAN_RAKING>(const T *, T *, int);         \
  template __global__ void scan<T, Threads, Items, cub::BLOCK_SCAN_RAKING_MEMOIZE>(const T *, T *, int); \
  template __global__ void scan<T, Threads, Items, cub::BLOCK_SCAN_WARP_SCANS>(const T *, T *, int);
SCANS(int, 128, 8)
SCANS(float, 256, 4)
SCANS(double, 512, 2)
