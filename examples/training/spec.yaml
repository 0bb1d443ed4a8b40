# A training script that cannot choose its score: `run` passes on the model that it saved, and the evaluator scores that.
# For a binary file, of up to 48 MB, use `base64` in place of `cat`. Read it in a format that cannot run code, so not pickle.
description: Lower the validation loss. Save the polynomial's coefficients in weights.txt.
editable: train.py
candidate_files: prepare.py
run: python train.py >&2 && cat weights.txt
maximize: false
