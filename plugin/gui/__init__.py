"""The dock panel and its dialogs."""
