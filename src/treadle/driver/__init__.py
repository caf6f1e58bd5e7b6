"""Loading, pipelines and compiling: what the API and the command line share."""
