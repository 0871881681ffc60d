"""Makes objects of files in other languages than C and C++, which are then linked as any other."""
