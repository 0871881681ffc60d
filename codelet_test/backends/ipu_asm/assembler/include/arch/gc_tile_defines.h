// Stands in for the SDK's header.
#include "poplar/TileConstants.hpp"
