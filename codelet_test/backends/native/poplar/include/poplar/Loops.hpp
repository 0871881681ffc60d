// The counter of a hardware loop. A file may declare its own, so dialect.py gives it its plain name.
#pragma once

using ct_rptsize_t = unsigned;
