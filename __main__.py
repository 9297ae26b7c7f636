"""`python -m colonycount`."""

from .cli.main import main

main()
