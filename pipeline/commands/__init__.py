"""The subcommands of `paraground`, one module each. The table `main.COMMANDS` lists them."""
