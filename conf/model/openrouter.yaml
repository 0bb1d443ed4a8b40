# Any model on OpenRouter. Set model.name, as in openai/gpt-oss-120b.
base_url: https://openrouter.ai/api/v1
api_key_env: OPENROUTER_API_KEY
provider: openrouter
max_concurrency: 8
stream: true
