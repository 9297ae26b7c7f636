"""The command line: one file a command, arguments in and events out."""
