"""ONNX graphs, their parity with PyTorch, and their speed."""
