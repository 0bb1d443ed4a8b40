# OpenAI's API. Set model.name; its reasoning models also want model.temperature=null model.top_p=null.
base_url: ${oc.env:OPENAI_BASE_URL,https://api.openai.com/v1}
api_key_env: OPENAI_API_KEY
max_tokens_field: max_completion_tokens
provider: openai
max_concurrency: 8
