"""The commands: argument parsing and what the terminal shows."""
