"""A folder for each file format, with its reader and writer."""
