/* A libcuda with no GPU behind it: device memory is the heap, and every kernel is the `scale` of test_kernel.py. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int depth, live;
#define IN_CONTEXT if (!depth) return 201

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 8 : 6; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &depth; return 0; }
int cuCtxGetCurrent(void **context) { *context = depth ? &depth : 0; return 0; }
int cuCtxPushCurrent(void *context) { depth++; return 0; }
int cuCtxPopCurrent(void **context) { depth--; return 0; }
int cuCtxSynchronize(void) { IN_CONTEXT; return 0; }
int cuGetErrorString(int status, const char **text) { *text = "the stand-in refuses"; return 0; }
int cuModuleUnload(void *module) { free(module); return 0; }
int cuModuleGetFunction(void **function, void *module, const char *name) {
  char head[200];
  snprintf(head, sizeof head, ".entry %s(", name);
  return strstr(module, head) ? 0 : 500;
}
int cuMemAlloc(void **at, size_t size) { IN_CONTEXT; live++; *at = malloc(size); return 0; }
int cuMemFree(void *at) { live--; free(at); return 0; }
int cuMemcpyHtoD(void *to, const void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoH(void *to, const void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuModuleGetGlobal(void **at, size_t *size, void *module, const char *name) {
  static float table[4];
  IN_CONTEXT;
  *at = table, *size = sizeof table;
  return strcmp(name, "table") ? 500 : 0;
}
int leftovers(void) { return depth + live; }

int cuModuleLoadDataEx(void **module, const char *ptx, unsigned count, int *keys, void **values) {
  IN_CONTEXT;
  if (strstr(ptx, ".target sm_86")) return !(*module = strdup(ptx));
  if (count == 2 && keys[0] == 5 && keys[1] == 6) snprintf(values[0], (unsigned)(size_t)values[1], "wrong target");
  return 218;
}

int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void *stream, void **parameters, void **extra) {
  IN_CONTEXT;
  if (gx != 1) return 1;
  float *from = *(float **)parameters[0], *to = *(float **)parameters[1];
  for (unsigned t = 0; t < bx && t < *(uint16_t *)parameters[3]; t++) to[t] = from[t] * *(float *)parameters[2];
  return 0;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found) {
  *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  if (found) *found = !*function;
  return 0;
}
