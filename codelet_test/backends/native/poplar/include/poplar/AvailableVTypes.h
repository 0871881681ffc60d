// No VECTOR_AVAIL_* macro is defined, so code that asks falls back to SPAN, ONE_PTR and DELTANELEMENTS.
#pragma once
