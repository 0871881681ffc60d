// The layouts are declared with the vectors.
#pragma once
#include "VectorTypes.hpp"
