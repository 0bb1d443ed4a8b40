# A function that trains on data. The program can read only its candidate_files, so the answers stay with the evaluator.
description: "`train()` fits a model to `data.training_set()`, and returns its predictions for `data.QUERIES`."
maximize: false
function_name: train
candidate_files: [data.py, train.csv]
timeout_seconds: 60
