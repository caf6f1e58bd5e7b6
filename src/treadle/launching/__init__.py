"""What every device is given: a launch, its buffers, and the limits on both."""
