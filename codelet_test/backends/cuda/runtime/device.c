/* The native runtime with a simulated GPU in it, and a stand-in for CUDA's runtime library. docs/cuda.md has the model.
 */
#define CT_DEVICE
#include "runtime.c"

#include <stdarg.h>

#include "gpu.h"

struct launch gpu;
static struct module *module; /* Of the kernel that is running. */
static struct thread *running;

#include "buffers.h"
#include "findings.h"
#include "ordering.h"
#include "transfers.h"
#include "calls.h"
#include "blocks.h"
#include "launches.h"
#include "api_errors.h"
#include "api_launches.h"
#include "api_memory.h"
#include "api_device.h"
#include "checking.h"
