"""Runs ONNX models and PyTorch modules as fitted estimators. Neither library is imported until its model arrives."""
