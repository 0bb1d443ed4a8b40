"""One reader for each layout of a problem's folder. Start at `protocol`; `folder` has what they share."""
