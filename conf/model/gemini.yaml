# Gemini, through Google's OpenAI-compatible API. Set model.name.
base_url: https://generativelanguage.googleapis.com/v1beta/openai
api_key_env: GEMINI_API_KEY
provider: google
max_concurrency: 8
max_tokens: 32768 # thinking counts against it
extra_body:
  seed: null # it refuses the field
