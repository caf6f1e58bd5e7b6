/* Quicksort, heapsort and a binary search: branches and recursion. */
#include <stdio.h>
enum { N = 60000 };
static int data[N];
static unsigned state = 1;
static void fill(void) { for (int i = 0; i < N; i++) data[i] = (state = state * 1664525 + 1013904223) >> 8; }
static void quick(int *a, int n) {
  while (n > 1) {
    int pivot = a[n / 2], i = 0, j = n - 1;
    while (i <= j) {
      while (a[i] < pivot) i++;
      while (a[j] > pivot) j--;
      if (i <= j) { int t = a[i]; a[i++] = a[j]; a[j--] = t; }
    }
    quick(a, j + 1);
    a += i, n -= i;
  }
}
static void sift(int *a, int at, int n) {
  for (int child; (child = 2 * at + 1) < n; at = child) {
    if (child + 1 < n && a[child + 1] > a[child]) child++;
    if (a[at] >= a[child]) return;
    int t = a[at]; a[at] = a[child]; a[child] = t;
  }
}
int main(void) {
  unsigned long sum = 0;
  for (int turn = 0; turn < TURNS; turn++) {
    fill();
    quick(data, N);
    sum += data[N / 3];
    fill();
    for (int i = N / 2; i >= 0; i--) sift(data, i, N);
    for (int n = N - 1; n > 0; n--) { int t = data[0]; data[0] = data[n]; data[n] = t; sift(data, 0, n); }
    for (int key = 0; key < 1 << 24; key += 999) {
      int low = 0, high = N;
      while (low < high) { int middle = (low + high) / 2; if (data[middle] < key) low = middle + 1; else high = middle; }
      sum += low;
    }
  }
  printf("%lu\n", sum);
}
