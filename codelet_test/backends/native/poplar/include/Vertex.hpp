// Some codelets name Poplar's header without its folder. A header of the user's with this name wins.
#if __has_include_next(<Vertex.hpp>)
#include_next <Vertex.hpp>
#else
#include "poplar/Vertex.hpp"
#endif
