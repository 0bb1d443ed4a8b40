from .remedies import without_folders as without_folders
