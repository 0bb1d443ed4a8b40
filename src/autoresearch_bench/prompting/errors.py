"""The error of a reply whose changes cannot be applied."""


class EditError(Exception):
    """An edit does not fit the parent, or the markers are lost. Later prompts show the model its message."""
