/* Tilec from C, and from any language that can call C. Every function is safe from many threads. */
#ifndef TILEC_C_API_H
#define TILEC_C_API_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A function that returns an int gives one of these, which are also the command's exit statuses. */
enum {
  TILEC_OK = 0,
  TILEC_BAD_INPUT = 1, /* a mistake in the kernel, or arguments that do not fit it */
  TILEC_WRONG_USAGE = 2,
  TILEC_FAULT = 3, /* the kernel went wrong as it ran */
  TILEC_UNAVAILABLE = 69,
  TILEC_INTERNAL_ERROR = 70
};

const char* tilec_version(void);
/* The report of the calling thread's last failure, valid until its next. */
const char* tilec_last_error(void);

/* A kernel of a file, which is compiled for each device and each set of `T.const` sizes that it meets. */
typedef struct TilecSource TilecSource;
/* One such compilation. It belongs to its source. */
typedef struct TilecKernel TilecKernel;

/* `options` is null, or names and values in turn and then a null. The names are "kernel", "define" (NAME=VALUE),
   "include_dir", "target", "device", "out_idx" and "cache" (0 or 1); "define", "include_dir" and "out_idx" may be
   repeated. With the target "auto", which is the default, a kernel runs where its tensors are. */
int tilec_load(const char* path, const char* const* options, TilecSource** source);
/* Also releases its kernels, which no CUDA graph may use afterwards. */
void tilec_release(TilecSource* source);

/* The oldest warning of its compilations that has not been taken, or null. Each comes once, whether or not the cache
   had the kernel. The text lives as long as the source. */
const char* tilec_take_warning(TilecSource* source);

enum {
  TILEC_NOTHING = 0,
  TILEC_TENSOR = 1,
  TILEC_SIGNED = 2,
  TILEC_UNSIGNED = 3,
  TILEC_REAL = 4,
  TILEC_READ_ONLY_TENSOR = 5 /* a launch refuses it for a parameter that the kernel writes */
};

typedef struct TilecArgument {
  int64_t kind;
  union {
    DLTensor tensor; /* borrowed for the call; its elements, until the stream has run the kernel */
    int64_t signed_value;
    uint64_t unsigned_value;
    double real_value;
  } as;
} TilecArgument;

/* Borrows the tensor of a DLManagedTensorVersioned of DLPack 1. It is read-only if its flags say so, or that it is a
   copy, to which a write would be lost. */
int tilec_borrow_versioned(const void* managed, TilecArgument* argument);

/* The kernel for arguments like these, compiled if need be. Outputs at the end may be left out. */
int tilec_specialize(TilecSource* source, const TilecArgument* arguments, size_t count, const TilecKernel** kernel);

typedef struct TilecParameter {
  const char* name;
  int32_t rank; /* -1 for a scalar */
  int32_t is_written;
  int32_t output; /* its place among the results of a call, or -1 if it is not an output */
} TilecParameter;

size_t tilec_parameter_count(const TilecKernel* kernel);
int tilec_parameter(const TilecKernel* kernel, size_t position, TilecParameter* parameter);

/* Says what tensor to allocate for a parameter. `arguments` has one for each parameter, TILEC_NOTHING for those that
   are yet to be made. `tensor->shape` and `tensor->strides` must have room for the parameter's rank. */
int tilec_describe_output(const TilecKernel* kernel, const TilecArgument* arguments, size_t count, size_t position,
                          DLTensor* tensor);

/* Checks one argument for each parameter, and queues the kernel on `stream`, such as a CUstream. */
int tilec_launch(const TilecKernel* kernel, const TilecArgument* arguments, size_t count, void* stream);
int tilec_synchronize(const TilecKernel* kernel, void* stream);

#ifdef __cplusplus
}
#endif

#endif
