# OpenAI's coding agent Codex, unmodified. docs/frameworks.md lists each departure from its defaults.
defaults: [command, _self_]
command: python adapter.py
adapter: codex
requirements: [openai-codex-cli-bin==0.173.0]
needs: {api: responses, prompt_tokens: 10000, reply_tokens: 32000}
checkpoints: true
agent: true
max_cpu_s: 36000
grace_s: 2
departures: no network, asked to go on when done
config: # its config.toml
  web_search: disabled
  check_for_update_on_startup: false
  analytics: {enabled: false}
  feedback: {enabled: false}
  otel: {metrics_exporter: none}
  features: {apps: false, plugins: false, remote_plugin: false, daemon_auto_start: false, daemon_updates: false}
  project_root_markers: [] # so that it reads nothing from the folders above its own
  allow_login_shell: false
  shell_environment_policy: {ignore_default_excludes: true} # ./evaluate needs the run's token
