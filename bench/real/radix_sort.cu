// CUB's device-wide sort of keys with values.
#include <cub/device/device_radix_sort.cuh>

cudaError_t sort(void *room, size_t &bytes, cub::DoubleBuffer<float> &keys, cub::DoubleBuffer<int> &values, int n) {
  return cub::DeviceRadixSort::SortPairs(room, bytes, keys, values, n);
}
