import pytest

from tests.browser.console import Console, start_chromium


@pytest.fixture(scope="session")
def browser():
    with start_chromium() as browser:
        yield browser


@pytest.fixture
def console(browser, site):
    """A tab, and a coordinator with no worker yet."""
    site.start_coordinators()
    with Console(browser, site) as console:
        yield console


@pytest.fixture
def job(console, own_job):
    """A job on the console's site, which gets a worker."""
    console.site.start_workers()
    return own_job
