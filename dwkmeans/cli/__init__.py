"""The command line: arguments, config files, the cluster, progress and exit codes."""
