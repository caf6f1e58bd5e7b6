"""Instruction selection: from legal IR to the machine IR."""
