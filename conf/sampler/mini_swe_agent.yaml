# The coding agent mini-swe-agent, unmodified. docs/frameworks.md lists each departure from its defaults.
defaults: [command, _self_]
command: python adapter.py
adapter: mini_swe_agent
requirements: [mini-swe-agent==2.4.6]
needs: {api: chat, prompt_tokens: 1000}
env: {LITELLM_LOCAL_MODEL_COST_MAP: "True", MSWEA_SILENT_STARTUP: "1"}
checkpoints: true
agent: true
grace_s: 1
departures: no network
config: # changes to its mini.yaml
  agent: {cost_limit: 0, max_consecutive_format_errors: 0}
  model: {cost_tracking: ignore_errors, model_kwargs: {timeout: 1000000}}
  environment: {timeout: 30}
