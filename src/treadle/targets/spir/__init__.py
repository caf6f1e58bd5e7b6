"""The SPIR-V back end: what makes any IR legal for the writer in `formats/spirv`."""
