# The coding agent opencode, unmodified. docs/frameworks.md lists each departure from its defaults.
defaults: [command, _self_]
command: python adapter.py
adapter: opencode
requirements: ["npm:opencode-PLATFORM@1.19.5", "npm:@vscode/ripgrep-PLATFORM@1.18.0"]
needs: {api: "${model.api}", prompt_tokens: 8000, reply_tokens: 32000, reserved_tokens: "${.reply_tokens}"}
env:
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
  OPENCODE_DISABLE_DEFAULT_PLUGINS: "1"
  OPENCODE_DISABLE_PROJECT_CONFIG: "1"
  OPENCODE_DISABLE_CLAUDE_CODE: "1"
  OPENCODE_DISABLE_EXTERNAL_SKILLS: "1"
  OPENCODE_PURE: "1"
  OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS: "600000"
  npm_config_offline: "true" # at each start it would ask for its plug-in package
checkpoints: true
agent: true
max_cpu_s: 36000
grace_s: 2
departures: no network, asked to go on when done
config: # its opencode.json
  share: disabled
  snapshot: false
  permission: {webfetch: deny, websearch: deny}
