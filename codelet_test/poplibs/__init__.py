"""The built-in vertices, and the codelets that are fused from expressions."""
