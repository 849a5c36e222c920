/* Stands in for the CUDA runtime, the driver and NVML, so that a real torch sees GPUs on a machine that has none.
 * It answers questions only. A call that would make a context is written to STAND_IN_LOG, and refused.
 *
 * STAND_IN_LISTED  how many GPUs NVML counts      STAND_IN_ERROR  what the runtime answers when it counts them
 * STAND_IN_USABLE  how many the runtime counts    STAND_IN_FULL   if set, the refusal is "out of memory"
 */
#include <dlfcn.h>
#include <driver_types.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int number(const char *name) { return getenv(name) ? atoi(getenv(name)) : 0; }

static int context_wanted(const char *call) {
  FILE *log = fopen(getenv("STAND_IN_LOG"), "a");
  fprintf(log, "%s\n", call);
  fclose(log);
  return getenv("STAND_IN_FULL") ? cudaErrorMemoryAllocation : cudaErrorDevicesUnavailable;
}

#define NEEDS_CONTEXT(call) int call() { return context_wanted(#call); }
NEEDS_CONTEXT(cudaSetDevice)
NEEDS_CONTEXT(cudaMalloc)
NEEDS_CONTEXT(cudaFree)
NEEDS_CONTEXT(cudaMemGetInfo)
NEEDS_CONTEXT(cudaDeviceSynchronize)
NEEDS_CONTEXT(cudaStreamIsCapturing)
NEEDS_CONTEXT(cudaDeviceGetStreamPriorityRange)

#define SUCCEEDS(call) int call() { return 0; }
SUCCEEDS(cudaGetLastError)
SUCCEEDS(nvmlInit)
SUCCEEDS(nvmlInit_v2)

#define ANSWERS(call, value) int call(int *answer) { *answer = value; return 0; }
ANSWERS(cudaGetDevice, 0)
ANSWERS(cudaRuntimeGetVersion, 13000)
ANSWERS(cudaDriverGetVersion, number("STAND_IN_ERROR") == cudaErrorInsufficientDriver ? 12040 : 13000)
ANSWERS(nvmlDeviceGetCount_v2, number("STAND_IN_LISTED"))

int cudaGetDeviceCount(int *count) {
  const char *mask = getenv("CUDA_VISIBLE_DEVICES");
  int error = mask && !strcmp(mask, "-1") ? cudaErrorNoDevice : number("STAND_IN_ERROR");
  *count = error ? 0 : number("STAND_IN_USABLE");
  return error;
}

int cudaGetDeviceProperties(struct cudaDeviceProp *properties, int index) {
  *properties = (struct cudaDeviceProp){.name = "NVIDIA H100", .major = 9, .totalGlobalMem = 80ul << 30};
  return index < number("STAND_IN_USABLE") ? cudaSuccess : cudaErrorInvalidDevice;
}

int cudaGetDriverEntryPointByVersion(const char *name, void **entry, unsigned version, long long flags, int *status) {
  *entry = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  if (status) *status = *entry == NULL;
  return 0;
}
