# Any command, with the model and the evaluator behind the gateway. docs/frameworks.md explains each setting.
_target_: autoresearch_bench.frameworks.Command
command: null # as in "python search.py"
files: [] # files and folders that are copied into the command's own folder
readable: [] # other paths that it may read
requirements: [] # packages for an environment of its own; without any, `python` is ours
source: null # a checkout or a wheel of a fork, in place of the first requirement
env: {}
config: {} # reaches it in settings.json
checkpoints: false # started again in the same folder, it goes on from where it was
agent: false # it runs code or shell commands that the model wrote
needs: # what an agent needs of the model, which is checked before a sweep
  api: null # chat, responses or messages: the API in which it calls tools
  prompt_tokens: null # its first prompt, without the task
  reply_tokens: null # the limit that it asks for
  reserved_tokens: null # what it keeps free of the context
  context: null # the model's context, in place of what its server states
allow_unconfined: false # consent to run an agent on a machine that lacks a guard
max_cpu_s: 3600 # for its whole process tree, in one run
max_memory_mb: 4096
silence_s: 1800 # with no request for this long, it is ended
grace_s: 10 # at the budget, the time that it has to send its last programs
departures: null # from the published method, for reports to name
