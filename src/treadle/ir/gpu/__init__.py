"""What GPUs add to the IR: the neutral builtins, address spaces and launch bounds, and each vendor's intrinsics."""
