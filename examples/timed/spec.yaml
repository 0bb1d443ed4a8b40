# The score is the time that the sandbox measured, and only a right answer gets one.
description: "`solve(numbers)` counts the pairs that are out of order. Make it fast."
maximize: false
instances: make_instances
parameters: {size: 2000}
