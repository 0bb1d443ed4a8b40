# python -m autoresearch_bench run --config examples/experiment.yaml [--dry-run]
# The runs are every model x sampler x problem x seed. An unknown key is an error.
vllm:
  base_url: http://localhost:8000/v1 # the default
  max_concurrency: 32 # default: 8
  # max_retries: 3
  # api_key: ...      # default: the variable VLLM_API_KEY

models:
  - name: openai/gpt-oss-120b # qwen3.5-32b is short for Qwen/Qwen3.5-32B

problems: # `all` means those of the autoresearch-problems library, which must be installed
  - combinatorics/cap_set
  - geometry/packing_circles_max_sum_radii

samplers: # these numbers are the defaults
  - type: random
    num_samples: 50
  - type: iterative
    num_steps: 10
    samples_per_step: 5
    # mode: full_rewrite

runs:
  seeds: [0, 1, 2, 3, 4] # default: [42]

llm_params:
  max_tokens: 16384 # default: 4096
  reasoning_effort: medium # default: none is sent
  # temperature: 0.8
  # top_p: 0.95

# evaluation:
#   max_workers: 8

output_dir: outputs # default: experiments/results
