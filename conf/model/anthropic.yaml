# Claude, through Anthropic's Messages API, with prompt caching. Set model.name.
base_url: https://api.anthropic.com/v1
api: messages
api_key_env: ANTHROPIC_API_KEY
provider: anthropic
max_concurrency: 8
stream: true
top_p: null # newer models refuse it beside temperature
