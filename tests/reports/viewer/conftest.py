import pytest

from tests.support.browser import chromium


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the key of `view` out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache := tmp_path_factory.mktemp("cache")))
        yield cache


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    """A tab that no script's error may occur in."""
    faults = []
    with browser.new_page() as page:
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        yield page
    assert faults == []
