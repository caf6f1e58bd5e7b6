"""What operators and intrinsics give, on an array with a number for each lane."""
