// The types of a vertex's fields.
#pragma once
#include "Vertex.hpp"
