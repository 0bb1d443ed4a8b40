# Azure OpenAI. Set model.name to the name of your deployment, and
# model.base_url=https://RESOURCE.openai.azure.com/openai/v1
api_key_env: AZURE_OPENAI_API_KEY
max_tokens_field: max_completion_tokens
provider: azure
max_concurrency: 8
