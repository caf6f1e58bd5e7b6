"""A folder for each back end."""
