"""Numbers the rules that results depend on, so that reports can name a release that changed one.

Raise a number with the change, and describe the change here. What was stored without a number had revision 1.

Metering:
2. The call that crosses a budget in tokens or dollars is overspend, and no longer a run's last trial.
   Reasoning that a server counts only in its total is charged. A request that the server will not answer is
   a `refused` trial.
3. Cache writes, long prompts and a server's own cost are priced. A framework's programs count after the call
   that crosses its budget, and its repeats of a refused request are free. A prompt that the server cut is a
   `context_overflow`.

Prompts:
2. The default prompt states the time limit and the cores, and shows the evaluator's feedback. What a reply
   adds outside marked blocks is kept, and a second `=======` is not pasted into the program. An error may
   quote what an evaluator printed.
3. Replies in other languages give their whole program, with its new imports, and so does one whose `<think>`
   is never closed. A prompt that builds on a failing initial program shows its error.

Seeding:
2. All programs of a run meet the same random draw. Before, a program's text chose its draw.
3. A request's seed also depends on the problem's id and parameters, so that problems are independent. A sweep
   of revision 2 resumes, with the new seeds for its new requests.
"""

CURRENT = {"metering": 3, "prompts": 3, "seeding": 3}
