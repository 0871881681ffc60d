// Alignments are arguments of the vector types.
#pragma once
#include "VectorTypes.hpp"
