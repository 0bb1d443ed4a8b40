# Anthropic's coding agent Claude Code, unmodified. docs/frameworks.md lists each departure from its defaults.
defaults: [command, _self_]
command: python adapter.py
adapter: claude_code
requirements: [claude-agent-sdk==0.2.205] # it bundles Claude Code 2.1.358
needs: {api: messages, prompt_tokens: 13000, reply_tokens: 32000, reserved_tokens: 33000}
env:
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  DISABLE_TELEMETRY: "1"
  DISABLE_AUTOUPDATER: "1"
  CLAUDE_CODE_DISABLE_CLAUDE_MDS: "1"
  CLAUDE_CODE_ATTRIBUTION_HEADER: "0" # it varies, and so would defeat a server's cache of prefixes
  IS_SANDBOX: "1" # or it refuses to skip its permission prompts as root
  SHLVL: "2" # or bash reads /etc/bash.bashrc, and each output begins with an error
  API_TIMEOUT_MS: "1000000000"
  BASH_DEFAULT_TIMEOUT_MS: "600000"
checkpoints: true
agent: true
max_cpu_s: 36000
grace_s: 2
departures: no network, asked to go on when done
config: # its settings.json
  permissions: {deny: [WebSearch, WebFetch]}
