// The counter of a hardware loop.
#pragma once

using rptsize_t = unsigned;
namespace poplar {
using ::rptsize_t;
}
