"""What the C++ harness needs of PyTorch in order to measure a Python function."""
