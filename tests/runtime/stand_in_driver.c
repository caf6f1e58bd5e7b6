/* A libcuda with no GPU behind it, which holds its caller to the rules that cuda.h states.

Device memory is the heap. A kernel named `scale` or `odd...` is SCALE of support/launching.py, one named `fault`
makes an illegal access, and any other does nothing. A stream's work is put off until something waits for it, so a
missing wait gives a wrong result. The tests set and read the variables that are not static. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_DEVICE = 101, INVALID_CONTEXT = 201, INVALID_PTX = 218,
  UNSUPPORTED_PTX_VERSION = 222, INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700,
  OUT_OF_RESOURCES = 701, COOPERATIVE_TOO_LARGE = 720, CAPTURE_UNSUPPORTED = 900, CAPTURE_ISOLATION = 905,
  INVALID_CLUSTER_SIZE = 912,
};
enum { GPUS = 4, RELAXED = 2, PORTABLE_SHARED = 48 << 10 };

int init_status, gpus = 1, driver_version = 13000, ptx_version = 90, capability[GPUS] = {86, 86, 86, 86};
int most_shared = 99 << 10, static_shared, registers = 24, most_threads = 1024, most_stack = 512 << 10, stack_clamps;
int stack[GPUS] = {1024, 1024, 1024, 1024}, modules[GPUS], launches[GPUS], faulted[GPUS];
int last_cluster[3], last_cooperative, last_alignment, live;
char last_header[100];

typedef struct Work { struct Work *next; struct Event *after; void *from, *to; size_t size; float by; int is_kernel; } Work;
typedef struct Stream { struct Stream *older; int device, capturing; long queued, done; Work *first, *last; } Stream;
typedef struct Event { int device, captured; Stream *stream; long position; } Event;
typedef struct { int device, dynamic_shared, non_portable; char *ptx, name[100]; float table[4]; } Module;
typedef struct Allocation { struct Allocation *next; char *at; size_t size; int device, managed; } Allocation;
typedef struct { int id, padding; unsigned value[16]; } Attribute;
typedef struct { unsigned grid[3], block[3], shared; void *stream; Attribute *attributes; unsigned count; } Config;

static int contexts[GPUS] = {0, 1, 2, 3}, captures;
static Stream legacy[GPUS] = {{0, 0}, {0, 1}, {0, 2}, {0, 3}}, *newest;
static Allocation *allocations;
static __thread int *current[16], depth, mode;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static void unlock(int *unused) { pthread_mutex_unlock(&lock); }

#define LOCKED __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)
#define DEVICE (*current[depth - 1])
#define IN_CONTEXT LOCKED; if (!depth) return INVALID_CONTEXT; if (faulted[DEVICE]) return ILLEGAL_ADDRESS
#define UNSAFE_IN_CAPTURE if (captures && mode != RELAXED) return CAPTURE_UNSUPPORTED

int leftovers(void) { return depth + live + mode; }

/* The driver and its devices. */

int cuInit(unsigned flags) { return init_status; }
int cuDriverGetVersion(int *version) { *version = driver_version; return 0; }
int cuGetErrorString(int status, const char **text) { *text = "the stand-in refuses"; return 0; }
int cuDeviceGetCount(int *count) { *count = gpus; return init_status; }

int cuDeviceGetAttribute(int *value, int which, int device) {
  if (device >= gpus) return INVALID_DEVICE;
  int own = capability[device];
  *value = which == 75 ? own / 10 : which == 76 ? own % 10 : which == 97 ? most_shared : which == 120 ? own >= 90 : which == 95;
  return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) { *context = contexts + device; return device < gpus ? 0 : INVALID_DEVICE; }
int cuCtxGetCurrent(void **context) { *context = depth ? current[depth - 1] : 0; return 0; }
int cuCtxGetDevice(int *device) { return depth ? (*device = DEVICE, 0) : INVALID_CONTEXT; }
int cuCtxPushCurrent(void *context) { current[depth++] = context; return 0; }
int cuCtxPopCurrent(void **context) { return depth ? (depth--, 0) : INVALID_CONTEXT; }
int cuCtxGetLimit(size_t *value, int which) { IN_CONTEXT; *value = stack[DEVICE]; return which ? INVALID_VALUE : 0; }

int cuCtxSetLimit(int which, size_t value) {
  IN_CONTEXT;
  UNSAFE_IN_CAPTURE;
  if (value > most_stack && !stack_clamps) return OUT_OF_MEMORY;
  stack[DEVICE] = value > most_stack ? most_stack : value;
  return 0;
}

/* Streams and events. */

static Stream *stream_of(void *handle) { return (size_t)handle <= 2 ? legacy + DEVICE : handle; }

static int queue(Stream *stream, Work work) {
  Work *added = memcpy(malloc(sizeof work), &work, sizeof work);
  *(stream->first ? &stream->last->next : &stream->first) = added;
  stream->last = added, stream->queued++;
  return 0;
}

static void finish(Stream *stream, long position) {
  for (; stream->done < position; stream->done++) {
    Work *work = stream->first;
    stream->first = work->next;
    if (work->after) finish(work->after->stream, work->after->position);
    else if (!work->is_kernel) memcpy(work->to, work->from, work->size);
    else if (work->is_kernel < 0) faulted[stream->device] = 1;
    else for (size_t t = 0; t < work->size; t++) ((float *)work->to)[t] = ((float *)work->from)[t] * work->by;
  }
}

int cuStreamCreate(Stream **stream, unsigned flags) {
  IN_CONTEXT;
  *stream = calloc(1, sizeof **stream), (*stream)->device = DEVICE, live++;
  (*stream)->older = newest, newest = *stream;
  return 0;
}

int cuCtxSynchronize(void) {
  IN_CONTEXT;
  if (captures) return CAPTURE_UNSUPPORTED;
  for (Stream *each = newest; each; each = each->older)
    if (each->device == DEVICE) finish(each, each->queued);
  finish(legacy + DEVICE, legacy[DEVICE].queued);
  return 0;
}

int cuStreamDestroy(Stream *stream) { LOCKED; live--; return 0; }
int cuStreamIsCapturing(void *handle, int *status) { IN_CONTEXT; *status = stream_of(handle)->capturing; return 0; }
int cuStreamBeginCapture(Stream *stream, int how) { stream->capturing = 1, captures++; return 0; }
int cuStreamEndCapture(Stream *stream, void **graph) { stream->capturing = 0, captures--; return 0; }
int cuThreadExchangeStreamCaptureMode(int *other) { int own = mode; mode = *other, *other = own; return 0; }

int cuStreamGetCtx(void *handle, void **context) {
  if ((size_t)handle <= 2 && !depth) return INVALID_CONTEXT;
  *context = contexts + stream_of(handle)->device;
  return 0;
}

int cuStreamSynchronize(void *handle) {
  IN_CONTEXT;
  UNSAFE_IN_CAPTURE;
  Stream *stream = stream_of(handle);
  if (stream->capturing) return CAPTURE_UNSUPPORTED;
  finish(stream, stream->queued);
  return faulted[DEVICE] ? ILLEGAL_ADDRESS : 0;
}

int cuEventCreate(Event **event, unsigned flags) {
  IN_CONTEXT;
  *event = calloc(1, sizeof **event), (*event)->device = DEVICE, live++;
  return 0;
}

int cuEventDestroy(Event *event) { LOCKED; live--; return 0; }
int cuEventQuery(Event *event) { LOCKED; return event->stream->done < event->position ? NOT_READY : 0; }
int cuEventSynchronize(Event *event) { LOCKED; finish(event->stream, event->position); return 0; }

int cuEventRecord(Event *event, void *handle) {
  IN_CONTEXT;
  Stream *stream = stream_of(handle);
  if (stream->device != event->device) return INVALID_HANDLE;
  event->stream = stream, event->position = stream->queued, event->captured = stream->capturing;
  return 0;
}

int cuStreamWaitEvent(void *handle, Event *event, unsigned flags) {
  IN_CONTEXT;
  Stream *stream = stream_of(handle);
  if (stream->capturing && !event->captured) return CAPTURE_ISOLATION;
  stream->capturing |= event->captured;
  return queue(stream, (Work){.after = event});
}

/* Memory. */

static Allocation *holder(void *address) {
  Allocation *each = allocations;
  while (each && (size_t)((char *)address - each->at) >= each->size) each = each->next;
  return each;
}

int cuMemAlloc(void **at, size_t size) {
  IN_CONTEXT;
  UNSAFE_IN_CAPTURE;
  if (!size || posix_memalign(at, 256, size)) return INVALID_VALUE;
  Allocation made = {allocations, *at, size, DEVICE};
  allocations = memcpy(malloc(sizeof made), &made, sizeof made), live++;
  return 0;
}

int cuMemAllocManaged(void **at, size_t size, unsigned flags) { LOCKED; return cuMemAlloc(at, size) ?: !(allocations->managed = 1); }
int cuMemFree(void *at) { LOCKED; holder(at)->size = 0, live--; return 0; }

int cuPointerGetAttributes(unsigned count, int *which, int **values, void *address) {
  LOCKED;
  Allocation *found = holder(address);
  for (unsigned at = 0; at < count; at++)
    if (which[at] == 8) *(char *)values[at] = found && found->managed;
    else *values[at] = !found ? 0 : which[at] == 2 ? 2 : found->device;
  return 0;
}

/* Pageable memory is taken at once, as the driver stages it. */
int cuMemcpyHtoDAsync(void *to, void *from, size_t size, void *stream) {
  IN_CONTEXT;
  return queue(stream_of(stream), (Work){.from = memcpy(malloc(size), from, size), .to = to, .size = size});
}

int cuMemcpyDtoHAsync(void *to, void *from, size_t size, void *stream) {
  IN_CONTEXT;
  return queue(stream_of(stream), (Work){.from = from, .to = to, .size = size});
}

/* Modules. A function's handle is its module's. */

int cuModuleLoadDataEx(Module **module, const char *ptx, unsigned count, int *keys, void **values) {
  IN_CONTEXT;
  UNSAFE_IN_CAPTURE;
  int major, minor, target;
  char suffix;
  sscanf(strstr(ptx, ".version"), ".version %d.%d", &major, &minor);
  sscanf(strstr(ptx, ".target"), ".target sm_%d%c", &target, &suffix);
  snprintf(last_header, sizeof last_header, "%d.%d sm_%d%s", major, minor, target, suffix == 'a' ? "a" : "");
  if (10 * major + minor > ptx_version) return UNSUPPORTED_PTX_VERSION;
  if (suffix == 'a' ? target != capability[DEVICE] : target > capability[DEVICE]) {
    if (count == 2 && keys[0] == 5 && keys[1] == 6) snprintf(values[0], (unsigned)(size_t)values[1], "wrong target");
    return INVALID_PTX;
  }
  Module made = {DEVICE, PORTABLE_SHARED - static_shared, 0, strdup(ptx)};
  *module = memcpy(malloc(sizeof made), &made, sizeof made), modules[DEVICE]++;
  return 0;
}

int cuModuleUnload(Module *module) { IN_CONTEXT; UNSAFE_IN_CAPTURE; modules[module->device]--; return 0; }

int cuModuleGetFunction(Module **function, Module *module, const char *name) {
  char head[200];
  snprintf(head, sizeof head, ".entry %s(", name);
  snprintf((*function = module)->name, sizeof module->name, "%s", name);
  return strstr(module->ptx, head) ? 0 : NOT_FOUND;
}

int cuModuleGetGlobal(void **at, size_t *size, Module *module, const char *name) {
  IN_CONTEXT;
  *at = module->table, *size = sizeof module->table;
  return strcmp(name, "table") ? NOT_FOUND : 0;
}

int cuFuncGetAttribute(int *value, int which, Module *function) {
  *value = which == 0 ? most_threads : which == 1 ? static_shared : which == 4 ? registers : function->dynamic_shared;
  return which == 0 || which == 1 || which == 4 || which == 8 ? 0 : INVALID_VALUE;
}

int cuFuncSetAttribute(Module *function, int which, int value) {
  IN_CONTEXT;
  if (which == 14) return function->non_portable = value, 0;
  if (which != 8 || value > most_shared - static_shared) return INVALID_VALUE;
  return function->dynamic_shared = value, 0;
}

/* Launches. */

int cuLaunchKernelEx(Config *config, Module *function, void **parameters, void **extra) {
  IN_CONTEXT;
  Stream *stream = stream_of(config->stream);
  unsigned *grid = config->grid, *block = config->block, cluster[3] = {1, 1, 1}, cooperative = 0;
  char *required = strstr(function->ptx, ".reqnctapercluster");
  if (required) sscanf(required, ".reqnctapercluster %u, %u, %u", cluster, cluster + 1, cluster + 2);
  for (unsigned at = 0; at < config->count; at++)
    if (config->attributes[at].id == 2) cooperative = config->attributes[at].value[0];
    else if (config->attributes[at].id == 4 && capability[DEVICE] >= 90) memcpy(cluster, config->attributes[at].value, 12);
    else return INVALID_VALUE;
  if (function->device != DEVICE || stream->device != DEVICE) return INVALID_HANDLE;
  if (config->shared > function->dynamic_shared) return INVALID_VALUE;
  if (block[0] * block[1] * block[2] > most_threads) return OUT_OF_RESOURCES;
  if (cooperative && grid[0] * grid[1] * grid[2] > 100) return COOPERATIVE_TOO_LARGE;
  if (grid[0] % cluster[0] || grid[1] % cluster[1] || grid[2] % cluster[2]) return INVALID_CLUSTER_SIZE;
  if (cluster[0] * cluster[1] * cluster[2] > (function->non_portable ? 16 : 8)) return INVALID_CLUSTER_SIZE;
  memcpy(last_cluster, cluster, 12), last_cooperative = cooperative, launches[DEVICE]++;
  if (strcmp(function->name, "scale") && strncmp(function->name, "odd", 3))
    return queue(stream, (Work){.is_kernel = strcmp(function->name, "fault") ? 1 : -1});
  Work work = {.from = *(void **)parameters[0], .to = *(void **)parameters[1], .by = *(float *)parameters[2], .is_kernel = 1};
  work.size = block[0] < *(uint16_t *)parameters[3] ? block[0] : *(uint16_t *)parameters[3];
  last_alignment = (size_t)work.to % 256;
  Allocation *from = holder(work.from), *to = holder(work.to);
  int is_reached = from && to && (from->managed || from->device == DEVICE) && (to->managed || to->device == DEVICE);
  if (work.size && (!is_reached || ((size_t)work.from | (size_t)work.to) % 4)) work.is_kernel = -1;
  return queue(stream, work);
}

int cuLaunchKernel(Module *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void *stream, void **parameters, void **extra) {
  return cuLaunchKernelEx(&(Config){{gx, gy, gz}, {bx, by, bz}, shared, stream}, function, parameters, extra);
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found) {
  *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  if (found) *found = !*function;
  return 0;
}
