"""Downloads from the Hugging Face hub, and turns its errors into messages for the user."""

import logging
import os
from pathlib import Path

from autoresearch_bench.core import BenchError

# The hub's client reads these once, as it is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_VERBOSITY", "error")

from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

logger = logging.getLogger(__name__)

_PUBLIC_HUB = "https://huggingface.co"
_ANSWER_TIMEOUT_S = 20
_ANNOUNCED_BYTES = 10**7


class MissingFile(BenchError):
    def __init__(self, repo: str, file: str) -> None:
        super().__init__(f"{repo} on the model hub has no file {file}. Check model.name.")
        self.file = file


class Repository:
    """A repository on the hub, whose files are downloaded into `folder`."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = folder
        # Always named, because the client's own default is whatever HF_ENDPOINT was when it was imported.
        self._endpoint = os.environ.get("HF_ENDPOINT", "").rstrip("/") or _PUBLIC_HUB
        self._commit: str | None = None

    def download(self, file: str) -> Path:
        """Downloads one file, from the same commit as the first, and returns its path."""
        try:
            # Asked first because this fails at once, where a download retries for most of a minute.
            url = hf_hub_url(self.name, file, revision=self._commit, endpoint=self._endpoint)
            found = get_hf_file_metadata(url, timeout=_ANSWER_TIMEOUT_S, endpoint=self._endpoint)
            self._commit = self._commit or found.commit_hash
            if found.size and found.size >= _ANNOUNCED_BYTES:
                size = f"{found.size / 10**6:,.0f} MB"
                logger.info(f"Downloading {self.name}/{file} ({size}), once.")
            hf_hub_download(
                self.name, file, revision=self._commit, local_dir=self.folder, endpoint=self._endpoint
            )
        except Exception as error:  # The client passes on its HTTP libraries' own errors.
            if isinstance(error, OSError) and error.errno:
                raise  # The disk's fault, not the hub's.
            raise self._user_error(error, file) from error
        return self.folder / file

    def _user_error(self, error: Exception, file: str) -> BenchError:
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
        # A mirror's 404 may not say what is missing, but a repository that gave us a file exists.
        if isinstance(error, errors.RemoteEntryNotFoundError) or (status == 404 and self._commit):
            return MissingFile(self.name, file)
        if isinstance(error, errors.GatedRepoError):
            return BenchError(f"{self.name} is gated. Accept its terms on the model hub and set HF_TOKEN.")
        if isinstance(error, errors.HFValidationError) or status in (401, 403, 404):
            return BenchError(
                f"The model hub has no repository {self.name} with {file}, or none that you may read. "
                "Check model.name, or set HF_TOKEN if the repository is private."
            )
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        return BenchError(
            f"Cannot download {self.name} from the model hub: {cause}. "
            "The first use of a model needs the network. Connect, or set model.name to a GGUF file's path."
        )
