from .chain import migrate_file as migrate_file
from .data_hashes import with_inferred_data_hashes as with_inferred_data_hashes
from .mlflow_tags import migrate_tags as migrate_tags, predates_accepting as predates_accepting
from .problem_hash import matches_stored_hash as matches_stored_hash
from .revisions import RESUMABLE_FROM as RESUMABLE_FROM
from .sampler_hashes import migrate_sampler_hash as migrate_sampler_hash
from .seeds import legacy_seeds as legacy_seeds
from .v2_to_v3 import asks_consent_to_share as asks_consent_to_share
