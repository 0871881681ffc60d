"""Poplar C++ vertices on the host, with stand-ins for the SDK's headers."""
