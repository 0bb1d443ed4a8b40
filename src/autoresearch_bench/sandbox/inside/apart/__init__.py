"""Carries an evaluator's calls to a program in another confined process. A harness is such an evaluator too.

Start with stand_ins.py, which the evaluator sees in the program's place. Its calls go through connection.py
to program_process.py. `arguments` cross as pickles, since the program may trust its evaluator. `answers`
cross as JSON, and are checked. The host's part is in sandbox/pairing.py.

Only the fork servers of such problems preload these modules, so the runners import them inside functions.
"""
