"""The subcommands of `paraground`. `main` lists them."""
