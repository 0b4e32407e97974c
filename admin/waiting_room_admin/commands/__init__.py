"""The commands: one module per noun, each with a Typer named `commands`."""
