// Stands in for the SDK's header. Stack sizes are for Poplar's linker, and nothing here needs them.
#pragma once

#define FUNCTION_IS_WORKER "ax"

.macro DEF_STACK_USAGE arguments:vararg
.endm
.macro DEF_STACK_SIZE_OWN arguments:vararg
.endm
.macro DEF_FUNC_CALL_PTRS arguments:vararg
.endm
