"""One `ProblemReader` for each layout of a problem's folder. `folder` has what they share."""
